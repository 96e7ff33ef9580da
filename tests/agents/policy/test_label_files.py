import pytest

from agents.errors import Invalid, TooLarge
from agents.gate.label import Label
from agents.limits import LABEL_FILE_BYTES
from agents.policy.exporting import dump_policy
from agents.policy.file import parse_policy
from agents.policy.value import Policy

FILE = """\
[tools.fetch]
sink_risk = "low"
url_arguments = ["url"]

[tools."files.Write"]
source = false
low_risk_when = { Path = { inside = "/scratch/é" }, mode = { one_of = ["w", 1] } }
"""
LABELS = {
    "fetch": Label(sink_risk="low", url_arguments=("url",)),
    "files.Write": Label(
        source=False, low_risk_when={"Path": {"inside": "/scratch/é"}, "mode": {"one_of": ["w", 1]}}
    ),
}


@pytest.mark.parametrize(
    "text",
    [
        FILE,
        "\ufeff" + FILE,
        FILE.replace("\n", "\r\n"),
        FILE.replace("tools", "Tools").replace('sink_risk = "low"', 'SINK_RISK = "Low"'),
    ],
    ids=["clean", "bom", "crlf", "case"],
)
def test_a_file_reads_the_same_however_it_was_saved(text):
    assert parse_policy(text.encode()) == Policy(tools=LABELS)


@pytest.mark.parametrize("labels", [LABELS, {}])
def test_an_export_reads_back_the_same(labels):
    assert parse_policy(dump_policy(Policy(tools=labels)).encode()).tools == labels


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'[tools.send]\nsink_risk = "medium"', 'Tool send, field sink_risk: must be "low" or'),
        (b"[tools.send]\nsorce = true", "Tool send, field sorce: .* Did you mean source"),
        (b"[tools.send]\nsource = true\nSource = false", "Tool send has 'source' twice"),
        (b"[tools.mail.send]\nsource = true", r'needs quotes: \[tools."mail.send"\]'),
        (b'[tools."a b"]', "Tool 'a b': a tool's name is"),
        (b"[tool.send]", "'tool' has no place"),
        (b"", "is empty"),
        (b"[[tools]]", "tools is not a table"),
        (b"[tools]\nsend = true", "tools.send is not a table"),
        (b"[tools.send]\nsource = yes", "line 2"),
        ("[tools.send]\r\nsource =\xa0true".encode(), r"line 2.*invisible U\+00A0"),
        (b"\n# caf\xe9", "Line 2 .* not UTF-8"),
        pytest.param(FILE.encode("utf-16"), "is UTF-16", id="utf-16"),
        pytest.param(b"a = " + b"[" * 5000, "nested", id="deep"),
        pytest.param(b"a" + b".a" * 500_000 + b" = 1", "nested", id="endless key"),
        pytest.param(b"a" + b".a" * 70 + b" = 1", "nested", id="deep key"),
    ],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(data, message):
    with pytest.raises(Invalid, match=message):
        parse_policy(data)


@pytest.mark.parametrize(
    "data",
    [b"#" * (LABEL_FILE_BYTES + 1), b"".join(b"[tools.t%d]\n" % n for n in range(2001))],
    ids=["bytes", "tools"],
)
def test_a_file_past_a_limit_is_refused(data):
    with pytest.raises(TooLarge):
        parse_policy(data)


def test_plain_labels_are_exported_in_the_layout_of_the_first_release():
    assert dump_policy(Policy(tools=LABELS)) == (
        '[tools.fetch]\nsource = true\nsink_risk = "low"\nurl_arguments = [\n    "url",\n]\n\n'
        '[tools."files.Write"]\nsource = false\nsink_risk = "high"\n\n'
        '[tools."files.Write".low_risk_when.Path]\ninside = "/scratch/é"\n\n'
        '[tools."files.Write".low_risk_when.mode]\none_of = [\n    "w",\n    1,\n]\n'
    )
