"""From the hook's settings and an event to a verdict."""

import argparse
import getpass
import json
import os
import re
from typing import NoReturn

from pratique_client import previews
from pratique_client._transport.session import logger
from pratique_client.errors import PratiqueError, RunPaused
from pratique_client.hook import deciding, key_file, reporting
from pratique_client.hook.chat import Chat
from pratique_client.hook.connection import Connection
from pratique_client.hook.events import Event, Verdict
from pratique_client.hook.user import User

PAUSED = (
    "This chat has seen material that was later quarantined, so nothing more can run in it. "
    "The user must open a new chat."
)
HOLDS_KEY = "This holds a key of Pratique's hook, which the model must not have."
REACHES_KEYS = (
    "This could read or change the file with the keys of Pratique's hook. Leave that file alone, "
    "and start a search in a folder that does not hold it."
)


class BadSettings(PratiqueError):
    def __init__(self, cause: object) -> None:
        super().__init__(f"Pratique's hook is not set up right, so this is refused: {cause}")


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadSettings(message)


def judge(host: str, arguments: list[str], event: Event, seconds: float) -> Verdict:
    logger.disabled = True  # a host may show stderr to its model, or take it for the answer
    options = _options(arguments)
    agent, app = _connections(options.env_file, seconds)
    user = User(options.user or getpass.getuser(), app)
    keys = re.compile("|".join(re.escape(each.key) for each in (agent, app) if each))
    if event.kind == "call" and keys.search(json.dumps(event.use.arguments)):
        return Verdict("block", HOLDS_KEY)
    file = event.kind == "call" and options.env_file
    if file and key_file.is_reached(file, event.use, event.workspace):
        return Verdict("block", REACHES_KEYS)
    text, leaks = keys.subn("[a key of Pratique's]", event.text)
    chat = Chat(agent.session, host, user.name, event._replace(text=text))
    by_gateway = event.use.tool.startswith(tuple(f"{name}__" for name in options.gateway))
    match event.kind:
        case "call" if not by_gateway:
            steps = deciding.decide(chat, user)
        case "result":
            steps = reporting.result(chat, user)
        case "prompt":
            steps = reporting.prompt(chat)
        case _:
            steps = reporting.tidy(chat)
    try:
        with previews.using(chat.previewer):
            verdict = agent.run(steps)
    except RunPaused:
        raise RunPaused(PAUSED) from None
    return Verdict("block", HOLDS_KEY) if leaks else verdict


def _options(arguments: list[str]) -> argparse.Namespace:
    parser = Parser(add_help=False)
    parser.add_argument("--user")
    parser.add_argument("--env-file")
    parser.add_argument("--gateway", action="append", default=[])
    options = parser.parse_args(arguments)
    if "" in (options.user, options.env_file, *options.gateway):  # as from an unset variable
        raise BadSettings("an option is empty.")
    return options


def _connections(env_file: str | None, seconds: float) -> tuple[Connection, Connection | None]:
    """Return the agent's connection and, if there is an app key, the user's."""
    try:
        settings = key_file.read(env_file) if env_file else os.environ
        url, key, app_key = (
            settings.get(f"PRATIQUE_{name}", "").strip() for name in ("URL", "KEY", "APP_KEY")
        )
        if not (url and key):
            where = env_file or "the environment"
            raise BadSettings(f"set PRATIQUE_URL and PRATIQUE_KEY in {where}.")
        return Connection(url, key, seconds), Connection(url, app_key, seconds) if app_key else None
    except (OSError, ValueError) as error:
        raise BadSettings(error) from None
