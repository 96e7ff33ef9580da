import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory.search import terms
from tests.memory.searching import Shelf

pytestmark = pytest.mark.django_db

OTHERS = [
    "Lunch is at noon.",
    "东京的天气很好",
    "これはペンです",
    "วันนี้อากาศดี",
    "ذهب الولد إلى السوق",
    "오늘은 날씨가 좋다",
]


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("我们下周在北京开会讨论预算", "预算"),
        ("我们下周在北京开会讨论预算", "北京"),
        ("我家有一只猫和两条狗", "猫"),
        ("请把report发给财务部", "report"),
        ("毎週月曜日にレポートを送ってください", "レポート"),
        ("毎週月曜日にレポートを送ってください", "ﾚﾎﾟｰﾄ"),
        ("来週の会議は大阪で行います", "会議"),
        ("กรุณาส่งรายงานทุกสัปดาห์", "รายงาน"),
        ("ฉันชอบดื่มน้ำส้ม", "น้ำ"),
        ("ฉันชอบดื่มชาเขียว", "ชา"),
        ("보고서를 매주 보내주세요", "보고서"),
        ("أرسل التقرير كل أسبوع", "تقرير"),
        ("أرسل تقرير المبيعات", "التقرير"),
        ("اهتموا بالميزانية وبتقريرهم", "ميزانية"),
        ("اهتموا بالميزانية وبتقريرهم", "تقرير"),
        ("قَرَأْتُ الْكِتَابَ أَمْسِ", "كتاب"),
        ("قرأت الكتـــاب", "كِتَاب"),
        ("زرت مدرستها", "مدرسة"),
        ("قابلت أحمد", "احمد"),
        ("هذا هو الحب", "حب"),
        ("الغرفة ٤٢", "42"),
        ("रिपोर्ट हर हफ़्ते भेजें", "रिपोर्ट"),
        ("Отчёт готов", "ОТЧЕТ"),
        ("Meet at the Café Zürich", "CAFE"),
        (unicodedata.normalize("NFD", "Her résumé"), "résumé"),
        ("Hauptstraße 5", "HAUPTSTRASSE"),
        ("Flights to İstanbul", "istanbul"),
        ("Ørsted in Łódź", "lodz"),
        ("The ｆｉｎａｌ oﬀer", "offer"),
        ("The bud\u00adget", "budget"),
        ("She painted sunrises", "painting"),
        ("She bought a kiln", "buying"),
        ("Dana’s desk", "dana"),
        ("Use Go for it", "go"),
        ("Written in C", "c"),
        ("Launch day 🚀", "🚀"),
        ("report.cadence: weekly", "cadence"),
        ("report.cadence: weekly", "report.cadence"),
        ("Write to dana_lee@example.com", "lee"),
        ("Write to dana_lee@example.com", "dana_lee@example.com"),
        ("To be, or not to be", "to be or not"),
    ],
)
def test_a_word_finds_its_sentence_and_no_other(text, query):
    assert Shelf(text, *OTHERS).find(query) == [text]


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ("猫叫小白", "我家那只猫多大了？"),
        ("予算は三百万円", "来年の予算はいくらですか"),
        ("ส่งรายงานทุกสัปดาห์", "ต้องส่งรายงานเมื่อไร"),
    ],
)
def test_a_question_without_spaces_ranks_its_answer_first(text, question):
    assert Shelf(text, *OTHERS).find(question)[0] == text


@pytest.mark.parametrize(
    "query",
    ['"budget', "budget*", "-budget", "budget OR", "NEAR(budget", "a:budget & !(", "budget'; --%s"],
)
def test_operators_are_text(query):
    assert Shelf("The budget", "Budgerigars", "Tea or coffee").find(query) == ["The budget"]


def test_operator_words_can_be_searched_for():
    shelf = Shelf("Tea or coffee", "Near the door")
    assert shelf.find("OR") == ["Tea or coffee"]
    assert shelf.find("NEAR(") == ["Near the door"]


@pytest.mark.parametrize("query", ["", "  ", '"*-', "\x00\ud800", "zebra"])
def test_a_query_with_no_known_word_finds_nothing(query):
    assert Shelf("The budget", "***").find(query) == []


@given(st.text(max_size=30), st.sampled_from(["NFC", "NFD", "NFKC", "NFKD"]))
def test_any_text_has_the_terms_that_a_query_for_it_asks_for(text, form):
    assert terms.of_query(unicodedata.normalize(form, text)) <= set(terms.of_record(text)[0])
