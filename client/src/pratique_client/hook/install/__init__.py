"""`pratique-hook install`: adds the hook to a host's settings, and keeps all else in them."""

import argparse
import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from pratique_client.hook.install import codex
from pratique_client.hook.install.files import Draft, SettingsError
from pratique_client.hook.install.wiring import WIRINGS, Wiring

_CONNECTION = ("PRATIQUE_URL", "PRATIQUE_KEY", "PRATIQUE_APP_KEY")


def main(argv: Sequence[str]) -> int:
    """Install the hook, and return the exit status. No file changes unless all could be read."""
    options = _parser().parse_args(argv)
    wiring = WIRINGS[options.host]
    folder = options.dir.absolute() / wiring.folder if options.dir else wiring.user_folder()
    try:
        for draft in _drafts(wiring, folder, argv):
            print(f"{'Wrote' if draft.save() else 'Nothing to change in'} {draft.path}")
    except (SettingsError, OSError) as error:
        print(f"pratique-hook: {error}", file=sys.stderr)
        return 1
    note = wiring.user_note if _is_users(wiring, folder) else wiring.project_note
    print(f"Restart {wiring.title}. {note}")
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pratique-hook install",
        description="Add the hook to a host's settings. Options of an earlier install are kept.",
    )
    parser.add_argument("host", choices=WIRINGS)
    parser.add_argument(
        "--dir",
        type=Path,
        metavar="FOLDER",
        help="guard only this project, and write nothing outside it (default: all your projects)",
    )
    parser.add_argument("--user", help="passed to the hook")
    parser.add_argument(
        "--gateway", action="append", default=[], metavar="SERVER", help="passed to the hook"
    )
    parser.add_argument(
        "--env-file",
        type=os.path.abspath,
        metavar="FILE",
        help="passed to the hook. With neither this nor --dir, PRATIQUE_URL and the keys are "
        "saved from the environment to ~/.config/pratique/HOST.env",
    )
    return parser


def _drafts(wiring: Wiring, folder: Path, argv: Sequence[str]) -> list[Draft]:
    """Return the files as they are to be. The one that switches the hook on comes last."""
    if os.name == "nt":
        raise SettingsError("The hook's command needs a POSIX shell. Install it inside WSL.")
    if not folder.parent.is_dir():
        raise SettingsError(f"There is no folder {folder.parent}.")
    settings, drafts = Draft(folder / wiring.file), []
    given = _parser().parse_args(argv)
    options, _ = _parser().parse_known_args([*wiring.installed_options(settings), *argv])
    if not (given.dir or given.env_file) and all(map(os.environ.get, _CONNECTION[:2])):
        drafts.append(_connection_file(wiring.host))
        options.env_file = str(drafts[0].path)
    places = wiring.add_hook(settings, _command(options))
    if wiring.host == "codex":
        drafts.append(codex.config(settings.path, places if _is_users(wiring, folder) else []))
    return [*drafts, settings]


def _is_users(wiring: Wiring, folder: Path) -> bool:
    return folder.resolve() == wiring.user_folder().resolve()


def _connection_file(host: str) -> Draft:
    """Return a file of the URL and keys, so that the agent's shell need not inherit them."""
    draft = Draft(Path.home() / ".config" / "pratique" / f"{host}.env", private=True)
    values = ((name, os.environ.get(name, "").strip()) for name in _CONNECTION)
    draft.text = "".join(f"{name}={value}\n" for name, value in values)
    return draft


def _command(options: argparse.Namespace) -> str:
    """Return the hook's command. Its path is absolute, as an editor's PATH may lack it."""
    if (program := Path(sys.argv[0]).absolute()).name != "pratique-hook":
        raise SettingsError("Run `pratique-hook install`, so that it can tell where the hook is.")
    pairs = [("--user", options.user), ("--env-file", options.env_file)]
    pairs += [("--gateway", server) for server in dict.fromkeys(options.gateway)]
    return shlex.join([str(program), options.host, *(w for pair in pairs if pair[1] for w in pair)])
