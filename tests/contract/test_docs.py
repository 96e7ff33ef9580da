"""The manual's links, and the source files that it names, exist."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "examples/README.md"]
PAGES += sorted(DOCS.rglob("*.md"))


def prose(page):
    return re.sub(r"^ *```\w*\n.*?^ *```$", "", page.read_text(), flags=re.S | re.M)


def links(page):
    """Yield the file and the anchor of each relative link."""
    text = re.sub(r"(`+).+?\1", "", prose(page))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", text):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """Return the anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def test_every_relative_link_and_anchor_resolves():
    broken = [
        f"{page.relative_to(ROOT)}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken, "\n".join(broken)


def test_the_contributors_pages_name_source_that_exists():
    """They write a file as `folder/file.py`, and a function or class in it as `…::name`."""
    text = "".join(map(prose, (DOCS / "contributors").glob("*.md")))
    named = re.findall(r"`((?:agents|memory|console|client|tests)/[\w./]*)(?:::(\w+))?`", text)
    missing = [
        f"{path} {name}"
        for path, name in named
        if not (ROOT / path).exists()
        or (name and not re.search(rf"^(def|class) {name}\b", (ROOT / path).read_text(), re.M))
    ]
    assert named
    assert not missing, "\n".join(missing)
