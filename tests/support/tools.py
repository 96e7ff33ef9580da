"""Tools and connectors, and what their forms in the console send."""

from agents.tools import registry
from tests.console.pages.filling import form_on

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
    form = form_on(person.get(f"tools/tool/{name}/", **query), "Replay without saving")
    return {field: form[field] for field in form.values if not field.startswith("_")}


def rows(name, *given):
    """What a browser would send for a list of rows. A row's own list is a list of rows too."""
    sent = {name: [str(id) for id in range(len(given))]}
    for id, row in enumerate(given):
        for key, value in row.items():
            control = f"{name}-{id}-{key}"
            sent |= rows(control, *value) if isinstance(value, list) else {control: value}
    return sent


def condition(argument, test, value=""):
    return {"argument": argument, "test": test, "value": value}


def answers(cast, name, **given):
    given["seen_definition"] = tool(cast, name).definition_digest
    return {"tool": name, **{f"{name}-{field}": value for field, value in given.items()}}
