"""The runs that a run's work came from."""

from agents.models import Run


def ancestors(run: Run) -> dict[str, str]:
    """Map the id of the run, and of each run that it descends from or continues, to its agent."""
    found = {run.id: run.agent_id}
    if not (waiting := [id for id in (run.parent_id, run.continues_id) if id]):
        return found
    circle = Run.objects.filter(user_id=run.user_id, circle=run.circle, linked=True)
    rows = {row[0]: row for row in circle.values_list("id", "agent", "parent", "continues")}
    while waiting:
        id, agent, *above = rows[waiting.pop()]
        found[id] = agent
        waiting += [each for each in above if each and each not in found]
    return found
