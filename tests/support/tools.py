"""Tools and connectors, and what their forms in the console send."""

from agents.tools import registry

SMTP_FORM = {
    "name": "mail",
    "sender": "bot@example.com",
    "host": "smtp.example.test",  # only stored: nothing here connects
    "security": "starttls",
    "username": "bot",
    "timeout_seconds": 10,
}
NEW_SMTP = "tools/connectors/new/smtp/"


def register(cast, name, **definition):
    cast.agent.post("/tools", tools=[{"name": name, **definition}])


def tool(cast, name):
    return registry.tool_named(cast.tenant.id, name)


def opened(person, name, **query):
    """What a browser would send from the tool's page, untouched."""
    form = person.get(f"tools/tool/{name}/", **query).context["form"]
    return {field.name: field.value() for field in form if field.value() is not False}


def answers(cast, name, **given):
    given["seen_definition"] = tool(cast, name).definition_digest
    return {"tool": name, **{f"{name}-{field}": value for field, value in given.items()}}
