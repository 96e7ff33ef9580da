"""Printing a benchmark's figures, and failing at its end if one missed its target."""

import sys

_missed = []


def report(line, *, met=True):
    print(line if met else f"{line}  MISSED", flush=True)
    if not met:
        _missed.append(line)


def finish():
    sys.exit(f"Targets missed: {len(_missed)}" if _missed else 0)
