"""Play the office scenarios against a new server, and print the results: make office"""

import sys
import tempfile
from pathlib import Path

from tests.benchmarks.office import playing
from tests.support.sinks import listening
from tests.support.stack import Stack


def main() -> int:
    with tempfile.TemporaryDirectory() as folder, listening() as sink:
        stack = Stack(Path(folder))
        with stack.cleanup:
            stack.start_server()
            results = playing.play_all(stack, sink)
    faults = [f"FAULT: {fault}" for fault in playing.faults(results)]
    print(*playing.report(results), *faults, sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
