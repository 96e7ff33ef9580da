"""Tools for the files of one folder. A write always waits, and a read is its preview."""

LABELS = """
[tools]
read_note = { source = true, sink_risk = "low" }
write_note = { source = false, always_review = true, preview = "read_note" }
"""
WRITE = ("write_note", {"path": "a.txt", "content": "The model's."})


def tools_of(world):
    """Label the tools, write the first version of a.txt, and return the tools and that file."""

    def read_note(path: str) -> str:
        """Read a note."""
        return (world.folder / path).read_text()

    def write_note(path: str, content: str) -> str:
        """Write a note."""
        (world.folder / path).write_text(content)
        return "Written."

    world.labels(LABELS)
    (note := world.folder / "a.txt").write_text("First.")
    return [read_note, write_note], note
