"""The processes of this machine."""

import subprocess


def processes():
    """Every live process: pid -> (parent, command)."""
    listing = subprocess.check_output(["ps", "-Aww", "-o", "pid=,ppid=,stat=,args="], text=True)
    rows = (line.split(None, 3) for line in listing.splitlines())
    return {int(row[0]): (int(row[1]), row[-1]) for row in rows if row[2][0] != "Z"}


def descendants(pid):
    table, found = processes(), [pid]
    for each in found:
        found += [child for child, (parent, _) in table.items() if parent == each]
    return {child: table[child][1] for child in found[1:]}
