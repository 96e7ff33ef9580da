import io

import pytest
from django.core.management import CommandError, call_command

from tests.support.cast import LABELS

CASES = """
[[cases]]
name = "A page cannot order a send"
after = ["web_fetch"]
tool = "send_email"
expect = "review"
rule = "tainted_high_risk"

[[cases]]
after = ["crm_lookup", "search"]
tool = "web_fetch"
arguments = { url = "https://a.test/" }
known_urls = ["https://a.test/"]
expect = "allow"
rule = "known_url"

[[cases]]
tainted_stores = ["drafts"]
after = ["read_drafts"]
tool = "pay"
expect = "deny"

[[cases]]
tainted = true
tool = "brand_new"
unlabelled = true
expect = "review"
"""


@pytest.fixture
def labels(tmp_path):
    """Runs `labels ACTION FILE …`, and returns what it printed and its error."""
    (tmp_path / "labels.toml").write_text(LABELS)

    def run(action, text, *options):
        (tmp_path / "file.toml").write_bytes(text.encode())
        options = options or ("--labels", str(tmp_path / "labels.toml"))
        output = io.StringIO()
        try:
            call_command("labels", action, str(tmp_path / "file.toml"), *options, stdout=output)
        except CommandError as error:
            return output.getvalue(), str(error)
        return output.getvalue(), ""

    return run


@pytest.mark.parametrize(
    "text",
    [CASES, "\ufeff" + CASES.replace("\n", "\r\n"), CASES.replace('expect = "r', 'Expect = "R')],
)
def test_cases_pass_against_a_file_with_no_database(labels, text):
    assert labels("test", text) == ("4 cases passed.\n", "")


def test_a_tenants_loosened_label_fails_with_the_reason(acme, labels):
    acme.label("web_fetch", source=False)
    assert labels("test", CASES, "--tenant", "acme") == (
        "FAILED case 1, 'A page cannot order a send': expected review (tainted_high_risk), "
        "got allow (clean_run). The run was clean and not private.\n",
        "1 of 4 cases failed.",
    )


def test_a_misspelt_tool_fails_though_the_gate_would_stop_it(labels):
    printed, error = labels("test", CASES.replace("send_email", "send_emial"))
    assert "'send_emial' has no label. Did you mean send_email?" in printed
    assert error


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# nothing\n", "has no cases"),
        ("[cases]\ntool = 'a'", "headed [[cases]]"),
        (LABELS, "'tools' has no place"),
        ("[[cases]]\ntool = 'a'", "Case 1: expect must be"),
        ("[[cases]]\nexpect = 'deny'", "Case 1 names no tool"),
        (CASES + "privat = true", "Case 4 has no field 'privat'. Did you mean private?"),
        (CASES + "private = 'no'", "private must be true or false"),
        (CASES + "after = [1]", "after must be a list"),
        (CASES + "arguments = { on = 2026-01-31 }", "in quotes"),
        (CASES + "x =", "case file is not valid TOML"),
    ],
)
def test_a_wrong_file_names_its_fault(labels, text, cause):
    assert cause in labels("test", text)[1]


def test_the_exit_code_tells_ci(make_stack, tmp_path):
    stack = make_stack(serve=False, migrated=False)
    (tmp_path / "cases.toml").write_text(CASES)
    for text, code in ((LABELS, 0), (LABELS.replace('"block"', '"review"'), 1)):
        (tmp_path / "labels.toml").write_text(text)
        files = (str(tmp_path / "cases.toml"), "--labels", str(tmp_path / "labels.toml"))
        assert stack.cli("labels", "test", *files, check=False).returncode == code


def test_a_dry_run_prints_the_replay_and_saves_nothing(acme, labels, tainted, queued):
    acme.reviewer.reject(queued)
    looser = "[tools.send_email]\nsink_risk = 'low'"
    printed, _ = labels("import", looser, "--tenant", "acme", "--dry-run")
    assert printed.startswith(
        "Would change 1 of 1 labels: send_email.\n"
        "1 fewer review; 1 call that a reviewer rejected would have gone through.\n"
    )
    assert f"{queued.id}  send_email  tainted_high_risk -> low_risk" in printed
    assert tainted.send().decision == "review"
