"""Which words count as a copy of erased text."""

import json
from urllib.parse import quote

import pytest

from memory.erasure import phrase_rules
from memory.erasure.phrase_rules import REDACTED
from memory.erasure.redaction import Phrases, Redactor

MESSAGE = (
    "Hi Dana, thanks for your help. I have moved to 14 Lindenweg in Zürich, so call me on "
    "+41 79 555 01 34 or write to a.meyer@home.test. My door code is Kx49Tq and my therapist "
    "recommends lithium alongside breathing exercises. Please let me know if you have any "
    "questions. We meet on Monday, 2027-03-01. Kind regards"
)


def redactor(text=MESSAGE, **options):
    return Redactor(Phrases(phrase_rules.of_text(text)), **options)


@pytest.mark.parametrize(
    "part",
    [
        "14 Lindenweg",
        "14 LINDENWEG",
        "41 79 555 01 34",
        "41795550134",
        "555-0134",
        "A.Meyer@home.test",
        "Kx49Tq",
        "therapist recommends\r\nlithium alongside breathing",
    ],
)
def test_a_telling_part_is_blotted_however_it_is_spelled(part):
    assert redactor()(f"Fyi {part}, ok") == f"Fyi {REDACTED * len(part)}, ok"


@pytest.mark.parametrize(
    "text",
    [
        "Thanks for your help. Please let me know if you have any questions. Kind regards",
        "Dana flies to Zürich on Monday, 2027-03-01.",
        "Call +41 79 555 01 99, or write to b.meyer@home.test.",
        "Breathing is good, and so is lithium.",
        "114 Lindenweg",
    ],
)
def test_common_words_and_other_peoples_details_stay(text):
    assert redactor()(text) == text


def test_a_name_alone_goes_next_to_a_blot_or_where_asked():
    assert redactor()("14 Lindenweg, Zurich") == f"{REDACTED * 12}, {REDACTED * 6}"
    assert (
        Redactor(Phrases(phrase_rules.of_value(MESSAGE)), short=True)("Fly to Zürich.")
        == f"Fly to {REDACTED * 6}."
    )


@pytest.mark.parametrize("escape", [json.dumps, quote, lambda text: json.dumps(json.dumps(text))])
def test_escapes_hide_nothing(escape):
    left = redactor()(escape("Note:\n14 Lindenweg in Zürich"))
    assert [word for word in ("Linden", "rich", "14") if word in left] == []


def test_json_keeps_its_shape_even_inside_a_string():
    state = {"14 Lindenweg": 1, "14 LINDENWEG": 41795550134, "n": 14, "in": '["14", "Lindenweg"]'}

    left = redactor()(state)

    assert json.loads(left.pop("in")) == [REDACTED * 2, REDACTED * 9]
    assert left == {REDACTED * 12: 1, REDACTED * 13: REDACTED * 11, "n": 14}


def test_part_of_a_chinese_sentence_is_found():
    blot = redactor("我住在北京市朝阳区建国路八十八号的公寓里。")
    assert blot("地址是北京市朝阳区建国路八十八号") == f"地址是{REDACTED * 13}"
    assert blot("他在北京市工作") == "他在北京市工作"


def test_words_are_blotted_however_wrapped_and_however_long():
    long = " ".join(f"wörd{n}" for n in range(100))
    wrapped = long.replace(" ", "\r\n").replace("ö", "o\u0308")

    left = redactor(f"{long}. Short.")(f'{{"a": "{wrapped}", "b": "Brief."}}')

    assert left == f'{{"a": "{REDACTED * len(wrapped)}", "b": "Brief."}}'


def test_pratiques_own_ids_are_nobodys_words():
    id = "mem_0123456789abcdefghijklmn"
    assert redactor(f"Recall {id} for me.")({"record": id}) == {"record": id}
