"""Running the examples in docs/agents/.

A page's first block is a working agent. Each line that Pratique adds or changes ends in `# added`.
"""

import re

from support.server import ROOT

MARK = "# added"
MOST_ADDED_LINES = 10


def blocks(page, language="python"):
    text = (ROOT / "docs" / "agents" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.S | re.M)


def check_added_lines(example):
    lines = example.splitlines()
    assert 0 < sum(line.endswith(MARK) for line in lines) <= MOST_ADDED_LINES
    assert not [line for line in lines if "pratique" in line.lower() and not line.endswith(MARK)]


def run_example(world, page, *, prelude=""):
    """Run a page's Python blocks as one program, under its TOML labels. Returns what it printed.

    `prelude` runs first, to put a scripted model in the place of the real one.
    """
    code = blocks(page)
    check_added_lines(code[0])
    for labels in blocks(page, "toml"):
        world.labels(labels)
    (world.folder / "example.py").write_text("\n".join([prelude, *code]))
    return world.run("example.py")
