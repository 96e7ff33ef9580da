"""The code in docs/agents/memory-client.md runs as written."""

from tests.e2e.client.test_manual import start


def test_the_memory_guide_runs(world):
    program = start(world, "docs/agents/memory-client.md")
    printed = program.communicate(timeout=120)[0]
    assert program.returncode == 0
    assert printed.startswith("Only the user's own message can set a preference.")
    assert printed.count('"text": "report.cadence: weekly."') == 2
    assert "eve@" not in printed
    assert printed.splitlines()[-3:] == [
        "Set report.recipient to board@example.com?",
        "Sent to board@example.com.",
        "Step 3 of the comparison.",
    ]
