"""python -m tests.e2e.soak: traffic under faults. It exits with 1 if a promise was broken."""

import argparse
import shutil
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from tests.e2e.soak.running import Soak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=10_000, help="at least; default: 10000")
    parser.add_argument("--rounds", type=int, default=2, help="of each fault; default: 2")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="pratique-soak-"))
    print(f"The log is {folder / 'log'}. It is kept if the soak fails.", flush=True)
    with ExitStack() as cleanup:
        soak = Soak(cleanup, folder, seed=options.seed, say=partial(print, flush=True))
        soak.run(calls=options.calls, rounds=options.rounds)
    for name, counts in soak.figures().items():
        parts = ", ".join(f"{kind} {count:,}" for kind, count in counts.most_common())
        print(f"{name}: {counts.total():,} ({parts})")
    print(f"audit: {soak.stored.audit_verdict}\ntime: {soak.seconds:.0f} s")
    findings = soak.findings()
    for promise, what in findings:
        print(f"BROKEN: {promise}: {what}")
    if not findings:
        print("Every promise held.")
        shutil.rmtree(folder)
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
