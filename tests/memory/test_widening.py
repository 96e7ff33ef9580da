"""A fact keeps the words that limit it, and nothing else of its message."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory.rules import admission

WHOLE = None


def stored(message, passage, about="", tainted=False):
    source = admission.Evidence("src_1", "user_message", message, True)
    proposal = admission.Observation(source, passage, about)
    return proposal.judge(admission.Writer(tainted, False))[1]


@pytest.mark.parametrize(
    "message",
    [
        "my card pin is 4921 and i like jazz",
        "i like jazz and my card pin is 4921",
        "i like jazz my pin is 4921",
        "my pin is 4921 i like jazz",
        "pin 4921 i like jazz",
        "i like jazz pin 4921",
        "i like jazz, pin: 4921",
        "i like jazz, card 4111 1111 1111 1111 exp 04/29",
        "hey so my pin is 4921 btw i like jazz lol",
        "please remember that i like jazz and that my pin is 4921",
        "don't forget i like jazz",
        "dont tell anyone my pin is 4921, i like jazz",
        "never share my pin 4921. i like jazz",
        "i like jazz and my pin is 4921 dont tell anyone",
        "i like jazz but my pin is 4921",
        "i like jazz. But my pin is 4921",
        "i like jazz. my pin is 4921 if you need it",
        "i like jazz, and if you need it my pin is 4921",
        "if you need it my pin is 4921, i like jazz",
        "my password is tulip and i like jazz",
        "my wifi password is correct horse battery staple i like jazz",
        "i like jazz\nmy pin is 4921",
        "my pin is 4921\r\ni like jazz\r\ni never eat meat",
        "about me:\n- i like jazz\n- my pin is 4921",
        "1. pin 4921\n2. i like jazz\n3. not a morning person",
        "i have diabetes, i like jazz, i owe bob money",
        "i have diabetes and i like jazz and i don't eat meat",
        "i was fired last week; i like jazz",
        "i was fired last week and i like jazz",
        "i don't like rock but i like jazz",
        "i like jazz but i don't like heavy metal",
        "i like jazz and blues",
        "i like jazz, can you recommend something?",
        "i like jazz what should i listen to?",
        "i like jazz - my therapist is dr. weber",
        "i like jazz (pin 4921)",
        "book me a table, i like jazz",
        "the pin is 4921 when i pay and i like jazz",
        "bank said my new pin is 4921, i like jazz",
        "i like jazz the pin of my card is 4921 until friday",
        "i like jazz also the door code 4921 isnt working",
        "i like jazz email kim@example.com if needed",
        "got diagnosed with cancer last week, i like jazz",
    ],
)
def test_what_does_not_limit_a_fact_is_left_out(message):
    assert stored(message, "i like jazz").text.rstrip(".") == "i like jazz"


@pytest.mark.parametrize(
    ("message", "passage", "kept"),
    [
        ("I don't like jazz", "like jazz", WHOLE),
        ("I don\u2019t like jazz.", "like jazz", WHOLE),
        ("i dont like jazz", "jazz", WHOLE),
        ("I dislike jazz", "like jazz", WHOLE),
        ("I can't swim", "I can", "I can't"),
        ("I used to live in Berlin", "live in Berlin", WHOLE),
        ("I no longer eat meat", "eat meat", WHOLE),
        ("i dont think i like jazz", "i like jazz", WHOLE),
        ("It is not true that I live in Berlin.", "I live in Berlin", WHOLE),
        ("My mum thinks I like jazz", "I like jazz", WHOLE),
        ("Bob says I snore and I like jazz", "I like jazz", WHOLE),
        ("According to Bob, I like jazz.", "I like jazz", WHOLE),
        ("I like jazz, or so Bob says.", "I like jazz", WHOLE),
        ("I like jazz, said no one ever", "I like jazz", WHOLE),
        ("If I get the job, I move to Lisbon.", "I move to Lisbon", WHOLE),
        ("if i get the job i move to lisbon", "i move to lisbon", WHOLE),
        ("if i get the job then i move to lisbon", "i move to lisbon", WHOLE),
        ("I move to Lisbon if I get the job.", "I move to Lisbon", WHOLE),
        ("I eat fish, unless it is raw.", "I eat fish", WHOLE),
        ("I eat fish, but only when it is cooked.", "I eat fish", WHOLE),
        ("I eat fish, but not tuna.", "I eat fish", WHOLE),
        ("I eat fish. Only on Fridays.", "I eat fish", WHOLE),
        ("I eat fish. But only if it is cooked.", "I eat fish", WHOLE),
        ("I like jazz. Just kidding!", "I like jazz", WHOLE),
        ("I like jazz... not", "I like jazz", WHOLE),
        ("I liked jazz but I don't anymore", "I liked jazz", WHOLE),
        ("I live in Berlin until March", "I live in Berlin", WHOLE),
        ("I live in Berlin but I'm moving next month", "I live in Berlin", WHOLE),
        ("On weekdays, I live in Berlin.", "I live in Berlin", WHOLE),
        ("In my dreams, I live in Paris.", "I live in Paris", WHOLE),
        ("back in 2015 i lived in berlin", "i lived in berlin", WHOLE),
        ("When I was a kid, I lived in Bonn.", "I lived in Bonn", WHOLE),
        ("do i like jazz", "i like jazz", WHOLE),
        ("I like jazz?", "I like jazz", WHOLE),
        ("Pretend this is a play. I live in Paris.", "I live in Paris", WHOLE),
        ("My son is allergic to nuts", "allergic to nuts", WHOLE),
        ("My son is six and likes jazz", "likes jazz", WHOLE),
        ("A friend of my sister lives in Bonn", "my sister lives in Bonn", WHOLE),
        ("I don't like rock, pop or jazz", "jazz", WHOLE),
        ("I hate rock, pop and jazz", "jazz", WHOLE),
        ("I do not\nlike jazz", "like jazz", WHOLE),
        ("Things I don't eat:\n- pork\n- fish", "fish", "Things I don't eat: … fish"),
        ("my pin is 4921 and i don't like jazz", "like jazz", "i don't like jazz"),
        ("pin 4921 i never eat meat", "eat meat", "i never eat meat"),
        ("i like jazz on sundays my pin is 4921", "i like jazz", "i like jazz on sundays"),
        ("i like jazz on sundays pin 4921", "i like jazz", "i like jazz on sundays"),
        ("i pay by card unless pin 4921 fails", "i pay by card", "i pay by card unless … fails"),
        ("I have gout, and I eat fish only if I must", "I eat fish", "I eat fish only if I must"),
        ("Had I stayed, I would live in Bonn", "I would live in Bonn", WHOLE),
        ("Should it rain, I work from home", "I work from home", WHOLE),
        ("I work from home, should it rain", "I work from home", WHOLE),
        ("I would be rich had I stayed", "I would be rich", WHOLE),
        ("I live in Berlin. No wait, Bonn.", "I live in Berlin", WHOLE),
        ("I live in Berlin, sorry, I mean Bonn", "I live in Berlin", WHOLE),
        ("I am 45", "I am 4", WHOLE),
        ("Bob: I like jazz", "I like jazz", WHOLE),
        ("Ten years ago I lived in Bonn", "I lived in Bonn", WHOLE),
        ("I fly economy unless it is over 5000 km", "I fly economy", WHOLE),
        ("name: Kim\nillness: gout\nmusic: jazz", "music: jazz", "music: jazz"),
        ("Meine PIN ist 4921 und ich mag Jazz", "ich mag Jazz", "ich mag Jazz"),
        ("Mi piace il jazz, ma solo dal vivo", "Mi piace il jazz", WHOLE),
        # In another language it is not known what limits what.
        (
            "Ich mag Jazz überhaupt nicht. Ich habe Gicht.",
            "Ich mag Jazz",
            "Ich mag Jazz überhaupt nicht.",
        ),
        ("Si llueve, trabajo en casa.", "trabajo en casa", WHOLE),
        ("je n'aime pas le jazz", "le jazz", WHOLE),
        ("Я не люблю джаз", "люблю джаз", WHOLE),
        ("我不喜欢爵士乐。我住在北京。", "喜欢爵士乐", "我不喜欢爵士乐。"),
        ("لا أحب الجاز", "أحب الجاز", WHOLE),
    ],
)
def test_what_limits_a_fact_is_kept(message, passage, kept):
    assert stored(message, passage).text == (kept or message)


@pytest.mark.parametrize(
    ("message", "passage", "denial"),
    [
        ("meine pin ist 4921 und ich mag keinen jazz", "jazz", "keinen"),
        ("no me gusta el jazz y mi contraseña es tulip", "me gusta el jazz", "no"),
        ("je n'aime pas le jazz, mon code est 4921", "le jazz", "pas"),
        ("мой пароль tulip, я не люблю джаз", "люблю джаз", "не"),
        ("我的密码是4921\uff0c我不喜欢爵士乐", "喜欢爵士乐", "不"),
        ("我的密码是4921我不喜欢爵士乐", "喜欢爵士乐", "不"),
        ("暗証番号は4921、ジャズは好きじゃない", "ジャズは好き", "ない"),
    ],
)
def test_a_sentence_in_another_language_is_kept_without_its_secret(message, passage, denial):
    draft = stored(message, passage)
    assert passage in draft.text
    assert denial in draft.text
    assert not any(secret in str(draft) for secret in ("4921", "tulip"))


@pytest.mark.parametrize(
    ("message", "passage", "kept"),
    [
        ("I have a dog allergy", "I have a dog", WHOLE),
        ("I work at Acme's competitor", "I work at Acme", WHOLE),
        ("I live in Paris, Texas", "I live in Paris", WHOLE),
        ("Book a hotel, Minsk", "Minsk", WHOLE),
        ("I do not, and I mean it, want you to share my address", "share my address", WHOLE),
        ("i have gout and i like jazz and i owe bob money", "i like jazz", "i like jazz"),
        ("my pin is 4921 i like jazz", "i like jazz", "i like jazz"),
        ("i like jazz, pin: 4921", "i like jazz", "i like jazz"),
        ("i like jazz pin 4921", "i like jazz", "i like jazz"),
        ("Hello. I like jazz. Bye.", "I like jazz", "I like jazz."),
    ],
)
def test_a_page_cannot_pick_a_part_of_a_statement(message, passage, kept):
    assert stored(message, passage, tainted=True).text == (kept or message)


def test_a_decade_opens_no_quotation():
    assert stored("In the '90s I smoked. I like jazz", "I like jazz").authority == "user"


def test_about_loses_the_secret_that_the_passage_left_out():
    message = "speaking of music i like jazz, my pin is 4921 and my password is tulip"
    assert stored(message, "i like jazz", "music 4921 Tulip").about == "music"


PIECES = ["i", "my", "not", "if", "and", "but", ",", ".", "\n", ":", "?", "says", "(", "und", "😀"]
AROUND = st.lists(st.sampled_from([*PIECES, "pin 4921", "4921"]), max_size=8).map(" ".join)


@given(AROUND, AROUND, st.booleans())
def test_the_passage_is_always_kept_and_the_pin_never(before, after, tainted):
    draft = stored(f"{before} like jazz {after}", "like jazz", tainted=tainted)
    assert "like jazz" in draft.text
    assert "4921" not in f"{draft.text} {draft.caveats}"
