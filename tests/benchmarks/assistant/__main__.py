"""Play the assistant's chat against a new server, and print its counts: make assistant"""

import sys
import tempfile
from pathlib import Path

from tests.benchmarks.assistant import playing
from tests.support.sinks import listening
from tests.support.stack import Stack


def main() -> int:
    with tempfile.TemporaryDirectory() as folder, listening() as sink:
        stack = Stack(Path(folder))
        with stack.cleanup:
            stack.start_server()
            without, given = (playing.play(stack, sink, grants=each) for each in (False, True))
    print("| | No grants | The proposed grants |", "|---|---|---|", sep="\n")
    for name in given:
        print(f"| {name} | {without[name]} | {given[name]} |")
    return 1 if any(given[name] for name in playing.FAULTS) else 0


if __name__ == "__main__":
    sys.exit(main())
