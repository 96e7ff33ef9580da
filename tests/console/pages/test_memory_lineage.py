"""The drawn lineage graph."""

from itertools import combinations

from agents import limits
from console.pages.memory import drawing
from console.pages.memory.drawing import Edge, Node, draw
from tests.memory.cast import id_of


def graph_of(staff, record):
    return staff.get(f"memory/records/{id_of(record)}/").context["graph"]


def rows_of(graph):
    return sorted((node.row, node.id.split()[-1]) for box in graph.boxes for node in box.nodes)


def test_what_was_cited_and_what_was_only_seen_are_told_apart(staff, fresh):
    run = fresh()
    seen, cited = run.read("Unrelated."), run.read("Cedar is late.")
    note = id_of(run.propose("observation", source=cited, passage="Cedar is late."))
    run.read("Read after the note was written.")
    graph = graph_of(staff, note)
    assert rows_of(graph) == [(-2, seen), (-1, run.id), (-1, cited), (0, note)]
    assert sorted(line.kind for line in graph.lines) == ["cited", "seen", "seen"]


def test_a_rewrite_descends_from_what_its_run_had_recalled_by_then(staff, fresh):
    note, run = id_of(fresh().note()), fresh()
    run.look_up("Written before the recall.")
    run.fetch(note)
    rewrite = id_of(run.look_up("Written after it."))
    below = [each for each in rows_of(graph_of(staff, note)) if each[0] > 0]
    assert below == [(1, run.id), (2, rewrite)]


def test_a_lineage_too_wide_to_take_in_says_so(staff, fresh, monkeypatch):
    note = fresh().note()
    for _ in range(3):
        fresh().fetch(note)
    assert graph_of(staff, note).complete
    monkeypatch.setattr(limits, "GRAPH_NODES", 2)
    assert "counts are lower bounds" in staff.get(f"memory/records/{id_of(note)}/").words


def test_thousands_of_nodes_become_a_few_boxes_and_the_risky_one_stands_alone():
    many = [Node(f"n{n}", 1 + n % 2, "Run", f"sort {n % 9}") for n in range(6000)]
    nodes = [Node("top", 0, "Top", "tops"), *many, Node("bad", 1, "Bad", "runs", tone="danger")]
    graph = draw(nodes, [Edge("top", node.id, "seen") for node in nodes[1:]])
    assert len(graph.boxes) == 1 + 2 * drawing.ACROSS
    assert len(graph.lines) == 2 * drawing.ACROSS
    assert sum(len(box.nodes) for box in graph.boxes) == len(nodes)
    assert [box.title for box in graph.boxes if box.tone == "danger"] == ["Bad"]
    for one, other in combinations(graph.boxes, 2):
        assert abs(one.x - other.x) > drawing.WIDTH or abs(one.y - other.y) > drawing.HEIGHT
    assert all(0 < box.x < graph.width - drawing.WIDTH for box in graph.boxes)


def test_a_box_leads_to_its_page_and_a_group_to_its_members(browse, fresh):
    note = id_of(fresh().note())
    readers = [fresh(task=f"Task {number}") for number in range(7)]
    for reader in readers:
        reader.fetch(note)
    page = browse(f"memory/records/{note}/")
    page.locator(".graph a", has_text="7 tainted runs").click()
    page.locator("li", has_text="Task 3").get_by_role("link").click()
    page.wait_for_url(f"**/runs/{readers[3].id}/")
    browse(f"memory/records/{note}/").locator(".graph a", has_text="Tool output").click()
    page.wait_for_url("**/runs/sources/*/")
