"""Playing cases in an install that is deleted afterwards. In a real one, the audit log would stay.

Settings are read once, at start-up, so another database and broker take another process.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import django

from agents.errors import Invalid, Problem

if TYPE_CHECKING:
    from agents.gate.label import Label
    from console.evaluation.fixtures import Fixture
    from console.evaluation.scores import Result

_INSTALL = ("PRATIQUE_", "DATABASE_URL", "REDIS_URL")
_QUESTION, _ANSWER = "question.pickle", "answer.pickle"


def play(fixtures: Sequence["Fixture"], labels: Mapping[str, "Label"]) -> list["Result"]:
    with tempfile.TemporaryDirectory(prefix="pratique-evaluation-") as home:
        env = {name: value for name, value in os.environ.items() if not name.startswith(_INSTALL)}
        env |= {"PRATIQUE_HOME": home, "DJANGO_SETTINGS_MODULE": "console.settings"}
        Path(home, _QUESTION).write_bytes(pickle.dumps((fixtures, labels)))
        child = subprocess.run([sys.executable, "-P", "-m", __name__], env=env, check=False)  # noqa: S603 - this module
        if child.returncode:
            raise Invalid(f"The evaluation's process ended with status {child.returncode}.")
        answer: list[Result] | str = pickle.loads(Path(home, _ANSWER).read_bytes())  # noqa: S301 - the child's, in a private folder
    if isinstance(answer, str):
        raise Invalid(answer)
    return answer


def _answer(home: Path) -> None:
    django.setup()
    from console.evaluation import parties, player
    from console.serving import install

    install.prepare()
    fixtures, labels = pickle.loads((home / _QUESTION).read_bytes())  # noqa: S301 - the parent's, in a private folder
    answer: list[Result] | str
    try:
        with parties.isolated() as cast:
            answer = player.play_all(cast, fixtures, labels)
    except Problem as problem:
        answer = problem.detail
    (home / _ANSWER).write_bytes(pickle.dumps(answer))


if __name__ == "__main__":
    _answer(Path(os.environ["PRATIQUE_HOME"]))
