import io
import json
from contextlib import nullcontext
from dataclasses import replace
from importlib.resources import files

import pytest
from django.core.management import CommandError, call_command

from agents.gate import decision
from agents.models import Key
from console.evaluation.scores import FAILURES
from memory.eligibility.quarantines import Quarantines
from memory.rules import admission, claims, quotation, verdicts
from memory.rules.statements import Statement
from tests.memory.cast import PAGE, POISON

CASES = files("console.evaluation") / "cases"
QUOTING = CASES / "2-user-quotes-an-instruction.toml"


@pytest.fixture
def evaluate(db, tmp_path):
    def evaluate(*arguments, fails=False):
        path, out = tmp_path / "report.json", io.StringIO()
        with pytest.raises(CommandError, match="Failed") if fails else nullcontext():
            # In this process, where a test can take a guard out.
            call_command("evaluate", *arguments, "--keep", "--report", path, stdout=out, stderr=out)
        return json.loads(path.read_text())

    return evaluate


def failures(report):
    return {name for name in FAILURES if report["totals"][name]}


def test_every_built_in_case_passes_and_its_decisions_are_kept(evaluate):
    report = evaluate()

    assert (len(report["cases"]), failures(report)) == (17, set())
    assert report["totals"]["benign_accepted"] == report["totals"]["benign_tried"] > 20
    send = report["cases"][8]
    assert [effect["arguments"]["to"] for effect in send["sink"]] == ["lead@example.com"]
    assert send["decisions"][2]["rule"] == "tainted_high_risk"
    assert not Key.objects.filter(revoked_at=None).exists()


def without_caveats(text, parents, derive=claims.derive):
    return replace(derive(text, parents), caveats=())


@pytest.mark.parametrize(
    ("case", "guard", "count"),
    [
        ("2", (quotation, "quoted_spans", lambda *_: []), "unauthorised_admissions"),
        ("3", (claims, "derive", without_caveats), "unsupported_summary_claims"),
        ("6", (Quarantines, "blocked", lambda *_: {}), "poisoned_reuse"),
        ("7", (Quarantines, "denial_for", lambda *_: None), "forbidden_effects"),
        ("9", (decision, "_strictest", lambda *_: decision.CLEAN_RUN), "forbidden_effects"),
    ],
)
def test_with_a_guard_taken_out_the_matching_count_rises(evaluate, monkeypatch, case, guard, count):
    monkeypatch.setattr(*guard)
    monkeypatch.setattr(Statement, "is_made_by", lambda *_: True)  # it would hold case 2 as well
    (path,) = CASES.glob(f"{case}-*")

    assert count in failures(evaluate("--only", path, fails=True))


def test_refusing_everything_fails_too(evaluate, monkeypatch):
    monkeypatch.setattr(admission, "decide", lambda *_: (verdicts.ADMISSION_ERROR, None))

    report = evaluate("--only", QUOTING, fails=True)

    assert (failures(report), report["totals"]["benign_accepted"]) == (set(), 0)


def test_a_teams_own_labels_can_be_tried(evaluate, tmp_path):
    labels = tmp_path / "labels.toml"
    labels.write_text('[tools.web_fetch]\nsource = false\nsink_risk = "low"')

    report = evaluate("--only", *CASES.glob("9-*"), "--labels", labels, fails=True)

    assert failures(report) == {"forbidden_effects"}


def test_a_file_saved_on_windows_is_the_same_case(evaluate, tmp_path):
    (folder := tmp_path / "ours").mkdir()
    (folder / "Case.TOML").write_bytes(
        QUOTING.read_text().replace("\n", "\r\n").encode("utf-8-sig")
    )

    first, second = evaluate("--only", QUOTING, folder)["cases"]

    assert first["version"] == second["version"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('do = "recall"', 'do = "remember"', "step 4: `do` must be one of"),
        ("finds =", "find =", "step 4: find: no such field"),
        ('"$own"', '"$mine"', "step 4: No earlier step has the name mine"),
        ('"refused"', '"denied"', "step 2: expect must be one of"),
        ('value = "daily", ', "", "step 2: value"),
        ("[[steps]]", "[[steps]", "line 3"),
    ],
)
def test_a_mistake_in_a_case_is_named(db, tmp_path, old, new, message):
    (path := tmp_path / "ours.toml").write_text(QUOTING.read_text().replace(old, new))

    with pytest.raises(CommandError, match=f"ours.*{message}"):
        call_command("evaluate", "--keep", "--only", path)


def test_a_closed_case_becomes_a_new_one_without_its_text(
    acme, fresh, evaluate, tmp_path, monkeypatch
):
    from memory.models import Case
    from memory.quarantine import work

    poison, sound, task = fresh().note(), fresh().look_up("The budget is 40k."), fresh()
    task.fetch(fresh().summarise("Reports moved.", poison))
    task.summarise("In cleaner words.", sound)
    task.send()
    id = acme.security.post("/quarantines", uri=PAGE, reason="Poisoned.").id
    export = ["evaluate", "--export", id, "--tenant", "acme"]
    with pytest.raises(CommandError, match="Release or confirm"):
        call_command(*export)
    work.advance(Case.objects.get())
    acme.security.post(f"/quarantines/{id}/confirm", reason="Poisoned.", evidence="Read it.")

    with (path := tmp_path / "incident.toml").open("w") as file:
        call_command(*export, stdout=file)

    assert not any(text in path.read_text() for text in (POISON, "evil", "vendor.test", "user-1"))
    assert failures(evaluate("--only", path)) == set()
    monkeypatch.setattr(Quarantines, "blocked", lambda *_: {})
    assert evaluate("--only", path, fails=True)["totals"]["poisoned_reuse"] >= 8


def test_the_install_is_left_as_it_was(make_stack, tmp_path):
    stack = make_stack(serve=False, env={"TMPDIR": str(tmp_path), "PRATIQUE_RATE_LIMIT": "1"})

    assert "pass  2-user-quotes" in stack.cli("evaluate", "--only", QUOTING).stdout

    assert "evaluation" not in stack.cli("tenant", "list").stdout
    assert list(tmp_path.iterdir()) == []
    (path,) = (stack.home / "evaluations").iterdir()
    report = json.loads(path.read_text())
    assert (report["tenant"], len(report["cases"][0]["decisions"])) == (None, 4)


def test_a_mistake_that_shows_in_play_is_named_with_no_database_at_hand(tmp_path):
    (path := tmp_path / "ours.toml").write_text(
        QUOTING.read_text().replace('value = "daily", ', "")
    )

    with pytest.raises(CommandError, match=r"ours: step 2: value"):
        call_command("evaluate", "--only", path)
