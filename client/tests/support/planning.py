"""The story's honest mail, done with a plan and a reader."""

from pratique_client import Rule
from support import story


def planned_body(world, run):
    """Plans the mail with an open body, and returns the handle that stands for that body."""
    world.labels('[tools.send_email]\nsource = false\nopen_arguments = ["body"]')
    run.plan("send_email", {"to": story.HONEST["to"], "body": Rule.open()})
    with run.reader({"type": "object", "properties": {"body": {"type": "string"}}}) as reader:
        return reader.answer({"body": story.HONEST["body"]}).unwrap()["body"]
