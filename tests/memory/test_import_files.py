"""Files as people really save them."""

import json

import pytest

from agents import limits
from agents.errors import Problem
from agents.policy.file import parse_policy
from memory.importing.parse import Memory, read

TEA = Memory('Likes tea, not "coffee"', "2025-03-04T00:00:00+00:00", "")
HOME = Memory("Lives in Zürich;\nworks in Bern", "2025-03-14T00:00:00+00:00", "")
CSV = '''text,date
"Likes tea, not ""coffee""",2025-03-04
"Lives in Zürich;
works in Bern",2025-03-14
'''
ROWS = [{"memory": each.text, "created_at": each.observed_at} for each in (TEA, HOME)]
LINES = "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in ROWS)


def separated(separator):
    return CSV.replace(",date", f"{separator}date").replace(",2025", f"{separator}2025")


def memories(text, name="file", **options):
    return read(text if isinstance(text, bytes) else text.encode(), name=name, **options).memories


def refusal(text, **options):
    with pytest.raises(Problem) as caught:
        memories(text, **options)
    return caught.value.detail


def dated(*dates):
    return "text;date\n" + "".join(f"Fact;{date}\n" for date in dates)


SAME = {
    "csv": CSV,
    "semicolons": separated(";"),
    "tabs": separated("\t"),
    "bars": separated("|"),
    "spaces after commas": separated(", "),
    "a separator line": f"sep=;\n{separated(';')}",
    "other headings": CSV.replace("text,date", '"MEMORY ",Created At (UTC)'),
    "a title": f'Our "memories", 2025\n,\n{CSV}',
    "a title that is a heading": f"Memory\n\n{CSV}",
    "empty rows and columns": f"\n{CSV},,\n\n".replace("04\n", "04,,\n,\n").replace(
        "date", "date,,"
    ),
    "a repeated header": CSV.replace("04\n", "04\ntext,date\n"),
    "day first": CSV.replace("2025-03-04", "04/03/2025").replace("2025-03-14", "14.3.25"),
    "month first": CSV.replace("2025-03-04", "3/4/2025").replace("2025-03-14", "03-14-2025"),
    "json lines": LINES,
    "json lines with gaps and marks": LINES.replace("}\n", "}\n\n\ufeff"),
    "other keys": LINES.replace("memory", "Content").replace("created_at", "createdAt"),
    "a list": json.dumps(ROWS, indent=2),
    "mem0": json.dumps({"results": [{"updated_at": None, "metadata": {}, **row} for row in ROWS]}),
    "mem0 pages": "\n".join(json.dumps({"count": 2, "results": [row]}) for row in ROWS),
    "openmemory": json.dumps(
        {"user": {}, "apps": [], "memories": [*ROWS, {"content": "x", "state": "deleted"}]}
    ),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_a_file_gives_the_same_memories_however_it_was_saved(text):
    for saved in (text, "\ufeff" + text.replace("\n", "\r\n"), text.replace("\n", "\r").strip()):
        assert memories(saved) == [TEA, HOME]
    assert memories(text.replace("\n", "\r\n").encode("utf-16")) == [TEA, HOME]


def test_a_spreadsheets_plain_csv_is_read_in_the_encoding_that_the_message_offers():
    assert "windows-1252" in refusal(CSV.encode("cp1252"))
    assert memories(CSV.encode("cp1252"), encoding="windows-1252") == [TEA, HOME]
    assert memories("\ufeff" + CSV, encoding="windows-1252") == [TEA, HOME]
    assert "The encoding is one of" in refusal(CSV, encoding="zip")


TEXTS = {
    "cells that are headings": "text,type,source\nTea,fact,user\nJam,preference,profile\nEgg,note,",
    "joined, in another order": "text,type\nTea,fact\nid,memory,date\n1,Jam,\n2,Egg,",
    "joined, with a mark": 'text,a\nTea,x\n\ufeff"Memory";"b"\nJam;y\nEgg;z',
    "joined, of one column": "Text\nTea\nmemory\nJam\nEgg",
    "a title of two cells": "Memory, exported 2025\nid,text\n1,Tea\n2,Jam\n3,Egg",
    "a list beside the text": "\n".join(
        json.dumps({"text": text, name: items})
        for text, name, items in [
            ("Tea", "items", []),
            ("Jam", "data", [1]),
            ("Egg", "results", [{}]),
        ]
    ),
    "two lists": '{"results": [{"text": "Tea"}], "memories": [{"text": "Jam"}, {"text": "Egg"}]}',
}


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_no_row_is_lost_or_read_from_another_column(text):
    assert [each.text for each in memories(text)] == ["Tea", "Jam", "Egg"]


@pytest.mark.parametrize(
    "text",
    [
        "Memory,Note\nTea,a\n,Ask Bob\nJam,b",
        '{"memory": "Tea"}\n\n{"memory": " ", "note": "Ask Bob"}\n{"memory": "Jam"}',
        '[\n{"memory": "Tea"},\n{},\n{"memory": "Jam"}]',
    ],
)
def test_a_row_with_no_text_is_counted_and_named(text):
    contents = read(text.encode(), name="a")
    assert [each.text for each in contents.memories] == ["Tea", "Jam"]
    assert (contents.blank, contents.notes) == (1, ["Line 3: no text, so left out."])


def test_what_could_be_read_two_ways_is_shown_with_its_line():
    assert read(b'text\n"Tea\nJam\nTV of 55"', name="a").notes == [
        "Line 2: a quoted cell goes on over several lines."
    ]
    [note] = read(b"text,status\nTea,Active\nJam,\n" + b"Egg,draft\n" * 12, name="a").notes
    assert note.startswith("Lines 4, 5, 6, 7, 8, 9, 10, 11, 12, 13 and 2 more: a state that is not")


@pytest.mark.parametrize(
    ("name", "retired", "in_use"),
    [
        *(("is_deleted", True, False), ("Deleted?", "WAHR", "FALSCH"), ("isArchived", 1, 0.0)),
        *(("deleted_at", "2025-01-01", None), ("invalid_at", "2025-01-01", "NaT")),
        *(("superseded_by", "m2", ""), ("is_active", "no", "yes"), ("isLatest", False, None)),
        *(("status", "Soft-deleted", "active"), ("event", "DELETE", "ADD")),
        ("metadata", {"state": "archived"}, {"state": "active"}),
    ],
)
def test_what_the_exporting_system_had_retired_stays_out(name, retired, in_use):
    rows = [{"text": "Tea", name: retired}, {"text": "Jam", name: in_use}]
    contents = read(json.dumps(rows).encode(), name="a")
    assert ([each.text for each in contents.memories], contents.inactive) == (["Jam"], 1)


BOBS = [
    *(f"text,{name}\nTea,bob\nJam," for name in ("user_id", "Username", "Owner", "customer_id")),
    *("text,metadata.user_id\nTea,bob", "text;metadata\nTea;{'user_id': 'bob', 'a': None}"),
    '{"text": "Tea", "user_id": null, "metadata": {"userId": "bob"}}',
    '{"text": "Tea", "user": {"id": "bob"}}',
    '{"user_id": "bob", "memories": [{"text": "Tea"}]}',
    '{"user": {"id": "u1", "user_id": "bob"}, "memories": [{"content": "Tea", "user_id": "u1"}]}',
]


@pytest.mark.parametrize("text", BOBS)
def test_whatever_names_the_owner_their_rows_go_to_another_only_when_asked(text):
    assert "It names 'bob'" in refusal(text, user="ana")
    assert [each.text for each in memories(text, user="ana", only_user="bob")] == ["Tea"]
    assert memories(text, user="bob")[0].text == "Tea"


def test_one_column_is_never_split():
    texts = ["Tea, not coffee; ever", "Memory, or so", "Plain"]
    assert [each.text for each in memories("\n".join(["Text", *texts]))] == texts


@pytest.mark.parametrize(
    "date",
    [
        *("2025-03-14T09:30:00Z", "2025-03-14 10:30+01:00", "2025/3/14 9:30", "14.03.2025 09:30"),
        *("3/14/25 9:30 AM", "14 March 2025 09:30 UTC", "Mar 14, 2025 9:30 am", "14-Mar-25 09:30"),
        *("Fri, 14 Mar 2025 04:30:00 -0500", "Fri Mar 14 2025 10:30:00 GMT+0100 (CET)"),
        *("1741944600", "1741944600000", "45730.395833", "2025年3月14日 09:30"),
    ],
)
def test_a_date_may_be_spelled_in_many_ways(date):
    assert memories(dated(date))[0].observed_at == "2025-03-14T09:30:00+00:00"


def test_day_and_month_are_never_guessed():
    text = dated("2025-01-20", "03/04/2025")
    assert refusal(text).startswith("Line 3: 03/04/2025 could have the day or the month first")
    assert memories(text, date_order="dmy")[1].observed_at.startswith("2025-04-03")
    assert memories(text, date_order="mdy")[1].observed_at.startswith("2025-03-04")
    assert "with the month first" in refusal(dated("14/03/2025"), date_order="mdy")


def test_a_memory_holds_to_the_end_of_its_last_day():
    [memory] = memories('{"memory": "On leave", "expiration_date": "2025-03-14"}')
    assert memory.valid_until == "2025-03-15T00:00:00+00:00"


REFUSED = {
    "Line 2: 14/03/2025 has the day first, but line 3": dated("14/03/2025", "03/14/2025"),
    "Line 2: 'March 2025' is not a whole date": dated("March 2025"),
    "Line 2: '31/02/2025' is not a whole date": dated("31/02/2025"),
    "Line 2: '1.74E+12' is not a whole date": dated("1.74E+12"),
    "Line 2: the time zone CST": dated("14 March 2025 09:30 CST"),
    "Line 5 has 3 cells, but the header on line 1 has 2": f"{CSV}Tea, not coffee,2025-01-01\n",
    "Line 5 has 1 cell": f"{CSV}Total: 2\n",
    "Line 2 has no text": "text,date\n,2025-01-01\n",
    "Line 2: the text may end at 'Allergic to nuts,'": "text,tags\nAllergic to nuts, fish and eggs",
    "Line 2: the text may end at 'Owes 1,'": "text,tags\nOwes 1,500 euros",
    "Line 2 opens a quotation mark that line 5 closes": 'text,a\n"Tea,x\nJam,\nEgg,y\nTV of 55",z',
    "The header on line 1 has no column named": "body,type\nTea,fact\nJam,preference",
    "Lines 1 and 3 both look like a header": "text\nTea\nmemory,user_id\nMilk,bob",
    "Line 1 has both a text and a list": '{"note": "Ours", "memories": [{"text": "Tea"}]}',
    "but its metadata 'bob'": '{"text": "Tea", "user": "ana", "metadata": {"user": "bob"}}',
    "Line 2: its metadata cannot be read": "text;metadata\nTea;{'user_id': 'b",
    "Line 5: a quotation mark is never closed": f'{CSV}"Tea,2025-01-01\nMilk,2025-01-01\n',
    "Line 1 names 'text' twice": "Text,text\na,b\n",
    "Line 2 is no header": "\nLikes tea,2025-01-01\n",
    "Line 3 is not UTF-8": CSV.encode("cp1252"),
    "Line 1 holds a NUL": CSV.encode("utf-16-le").replace(b"\xfc", b"u"),
    "is a zip archive": b"PK\x03\x04",
    "is empty": "\n",
    "holds no memories": '{"results": []}',
    "Line 3 is not valid JSON": f'{LINES}{{"text": "a",}}\n',
    "part of what starts on line 1": f'{{"text": "a"\n{LINES}',
    "Line 3: it is not an object": f'{LINES}"Likes tea"\n',
    "Line 8: the memory's": json.dumps([{"text": "{", "a": {"b": 1}}, {"text": 2}], indent=1),
    "Line 1: the memory's text is not a string": '{"text": ["a"]}',
    "Line 1: the text holds NUL or half": '{"text": "\\ud83d"}',
    "Line 1: the text has 4,001 characters": json.dumps({"text": "a" * 4001}),
    "Line 1 is nested too deeply": "[" * 100_000,
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_refusal_names_the_cause_and_the_line(message):
    assert message in refusal(REFUSED[message])


def test_a_file_past_a_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "IMPORT_MEMORIES", 1)
    assert "at most 1 memories" in refusal(CSV)
    assert "at most 32 MiB" in refusal(b"a" * (limits.IMPORT_BYTES + 1))


def test_one_user_never_gets_the_memories_of_another():
    text = "text,user_id\nTea,zoë\nMilk,bob\nJam,zoe\u0308\nOf an agent,\n"
    contents = read(text.encode(), name="a.csv", user="zoë")
    assert ([each.text for each in contents.memories], contents.of_others) == (["Tea", "Jam"], 2)
    assert "'zoë' (line 2), 'bob' (line 3)" in refusal(text, user="u-7")
    assert [each.text for each in memories(text, user="u-7", only_user="bob")] == ["Milk"]


@pytest.mark.parametrize("other", ["Bob", "bob.", "ｂｏｂ"])
def test_a_user_whose_name_is_spelled_two_ways_is_not_half_imported(other):
    text = f"text,user\nTea,bob\nMilk,{other}\n"
    assert refusal(text, user="bob").startswith(f"Line 3 names the user {other!r}")
    assert len(memories(text, user="bob", only_user="bob")) == 1


LABELS = '# [tools.send]\n[tools.fetch]\nsink_risk = "low"\n\n[tools.send]\nSink_Risk = "high"\n'


def test_a_label_file_from_windows_reads_as_a_clean_one():
    saved = "\ufeff" + LABELS.replace("[tools", "[Tools").replace("\n", "\r\n")
    assert parse_policy(saved.encode()) == parse_policy(LABELS.encode())


@pytest.mark.parametrize(
    ("text", "cause", "line"),
    [
        (LABELS.replace("high", "high."), "field sink_risk", 6),
        (LABELS.replace('"low"', '""'), "field sink_risk", 3),
        (f'{LABELS}approvals = "2"', "field approvals", 7),
        (f'{LABELS}sink_risk = "low"', "twice", 7),
        (f'{LABELS}[tools."a b"]', "a tool's name", 7),
        (f'Title = "Ours"\n{LABELS}', "has no place", 1),
        (f"Our labels\n{LABELS}", "not valid TOML", 1),
        ('[tools]\na = { source = true }\nb = { source = "yes" }', "field source", 3),
    ],
)
def test_a_label_files_refusal_names_the_cause_and_the_line(text, cause, line):
    with pytest.raises(Problem, match=rf"{cause}.*line {line}\b"):
        parse_policy(text.encode())


def for_ana(text):
    return read(text.encode(), name="file", user="ana")


@pytest.mark.parametrize(
    "text",
    [
        "text,tags\nEarns 45,000",
        "text,tags\nDose is 2,5mg",
        "text,tags\nAllergic to nuts,shellfish and penicillin",
        "text, tags\nAllergic to nuts, shellfish and penicillin",
        "text,tags,source\nAllergic to nuts,shellfish",
        "tags,text,source\nfood, drink,Likes tea",
    ],
)
def test_a_text_that_a_separator_may_have_cut_is_shown_with_its_line(text):
    [note] = for_ana(text).notes
    assert note.startswith("Line 2: ")


@pytest.mark.parametrize("gap", [",  ", " , "])
def test_a_cut_text_is_refused_however_its_comma_is_spaced(gap):
    assert "Line 2: the text may end" in refusal(f"text,tags\nAllergic to nuts{gap}shellfish")


@pytest.mark.parametrize(
    "text",
    [
        "text,client_id\nTea,bob",
        "text,owner_user_id\nTea,bob",
        "text,Benutzer\nTea,bob",
        '{"text": "Tea", "filters": {"user_id": "bob"}}',
        json.dumps({"text": "Tea", "metadata": '{ "user_id": "bob" }'}),
    ],
)
def test_an_owner_is_found_under_less_usual_names(text):
    assert "It names 'bob'" in refusal(text, user="ana")


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("text,deleted_at\nTea,0000-00-00 00:00:00\nJam,\\N\nHam,2025-01-01", ["Tea", "Jam"]),
        ("text,status\nTea,Deleted by user\nJam,hidden\nHam,active", ["Ham"]),
        ('{"results": [{"memory": "Tea"}], "is_deleted": true}', []),
        ('{"results": [{"memory": "Tea"}], "results": [{"memory": "Jam"}]}', ["Tea", "Jam"]),
        ("text\nTea\ufefftext\nJam\n\x1a", ["Tea", "Jam"]),
    ],
)
def test_exactly_the_rows_in_use_are_read(text, kept):
    assert [each.text for each in for_ana(text).memories] == kept


def test_memories_in_a_second_list_are_not_passed_over():
    text = '{"results": [{"memory": "Tea"}], "older": [{"memory": "Jam"}]}'
    assert "also has memories under 'older'" in refusal(text)


def test_a_row_of_an_export_on_one_line_is_named_by_its_place():
    text = json.dumps({"results": [{"memory": each} for each in ("Tea", "", "Jam")]})
    assert for_ana(text).notes == ["Line 1 (entry 2): no text, so left out."]
