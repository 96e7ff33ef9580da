"""What a large erasure's search has learnt, in a form that can be stored until the erasure ends.

Once the text is wiped, no new search could tell what to look for. So a worker that takes over from
a dead one goes on from this, and still finds the copies that agents have written since.
"""

import base64
import json
import zlib
from datetime import datetime
from typing import Any

from memory.erasure.copy_search import Holder, Search
from memory.erasure.phrase_rules import Strength
from memory.erasure.reach import Reach
from memory.erasure.redaction import Phrases
from memory.erasure.stored_text import Origin, Text, Texts

_ROWS = ("sources", "records", "calls", "snapshots", "named", "runs")


def dump(reach: Reach) -> str:
    """Return the reach and its search, compressed so that storing them keeps no writer waiting."""
    search = reach.search
    assert search  # noqa: S101 - every reach of a target has one
    number = {phrase: at for at, phrase in enumerate(reach.phrases.strength)}
    holders = [
        [
            {**vars(each.text), "at": each.text.at.isoformat(), "origin": each.text.origin.name},
            *([number[one] for one in some] for some in (each.phrases, each.sure, each.certain)),
        ]
        for each in search.holders.values()
    ]
    state = {
        "phrases": reach.phrases.strength,
        "spared": reach.phrases.spared,
        "reach": [reach.owner, reach.user_name, reach.whole_user, reach.passages],
        "rows": {name: getattr(reach, name) for name in _ROWS},
        "search": [search.owner, search.taken, search.not_secret, search.exposed, holders],
    }
    return base64.b64encode(zlib.compress(json.dumps(state, default=sorted).encode(), 1)).decode()


def load(tenant_id: str, saved: str) -> Reach:
    """Return the reach that `dump` was given. Its copies are known again after `catch_up`."""
    state = json.loads(zlib.decompress(base64.b64decode(saved)))
    rated = ((phrase, Strength(each)) for phrase, each in state["phrases"].items())
    phrases = Phrases(rated, state["spared"])
    owner, user_name, whole_user, passages = state["reach"]
    rows: dict[str, Any] = {name: set(ids) for name, ids in state["rows"].items()}
    reach = Reach(tenant_id, owner, phrases, user_name, whole_user, **rows)
    reach.passages = {id: [(start, end) for start, end in spans] for id, spans in passages.items()}

    owner, taken, not_secret, exposed, holders = state["search"]
    search = Search(Texts(tenant_id), phrases, owner, set(taken), reach.passages, set(not_secret))
    search.exposed = set(exposed)
    numbered = list(phrases.strength)
    for fields, *found in holders:
        at, origin = datetime.fromisoformat(fields["at"]), Origin[fields["origin"]]
        text = Text(**fields | {"at": at, "origin": origin, "parents": tuple(fields["parents"])})
        held = ({numbered[one] for one in some} for some in found)
        search.holders[text.id, at, origin] = Holder(text, *held)
    reach.search = search
    return reach
