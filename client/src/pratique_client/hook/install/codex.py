"""What Codex needs in config.toml, beside its hooks."""

import hashlib
import json
import re
from collections.abc import Iterable
from pathlib import Path

from pratique_client.hook.install import toml_text
from pratique_client.hook.install.files import Draft
from pratique_client.hook.install.wiring import Place

_REQUIRED: dict[tuple[str, ...], str | bool] = {
    ("features", "hooks"): True,
    # What the model types into a running command passes no hook. Only a terminal takes such input.
    ("features", "unified_exec_tty"): False,
    # The provider runs this search and opens its pages, so it passes no hook.
    ("web_search",): "disabled",
}
_WITHOUT_MATCHER = ("user_prompt_submit", "stop")


def config(hooks_file: Path, trusted: Iterable[Place]) -> Draft:
    """Return config.toml, with what passes no hook turned off and these hooks marked as trusted.

    Codex skips a hook until the user's own config.toml holds its digest.
    """
    draft = Draft(hooks_file.with_name("config.toml"))
    for keys, value in _REQUIRED.items():
        toml_text.put(draft, keys, value)
    for place in trusted:
        _, name, group, _, handler = place.keys
        event = re.sub(r"(?<=.)([A-Z])", r"_\1", str(name)).lower()
        state = ("hooks", "state", f"{hooks_file}:{event}:{group}:{handler}")
        toml_text.put(draft, (*state, "trusted_hash"), _digest(event, place), replace=True)
        toml_text.put(draft, (*state, "enabled"), True)
    return draft


def _digest(event: str, place: Place) -> str:
    """Return the digest that Codex's `hooks/list` gives as `currentHash`."""
    identity = {"event_name": event, "hooks": [place.handler | {"async": False}]}
    if place.matcher is not None and event not in _WITHOUT_MATCHER:
        identity["matcher"] = place.matcher
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"
