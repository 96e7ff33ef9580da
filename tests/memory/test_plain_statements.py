"""Only a plain statement sets a preference at once. Any other wording waits for the user."""

from datetime import UTC, datetime

import pytest

from memory.rules import admission
from memory.rules.attributes import DEFAULTS, Listing
from memory.rules.terms import Terms, parse_scope
from tests.memory.cast import id_of

MARCH = datetime(2100, 3, 1, tzinfo=UTC)
CEDAR = parse_scope("project:cedar")


def decision(said, value="imperial", attribute="units", listing=None, **fields):
    """The model quotes the value alone, which leaves out whatever else the message says."""
    source = admission.Evidence("src_1", "user_message", said, trusted=True)
    at = said.lower().rindex(value.lower())
    terms = Terms("user", attribute, value, **fields)
    proposal = admission.Preference(
        source, said[at : at + len(value)], terms, listing or DEFAULTS[attribute]
    )
    verdict, _ = admission.decide(admission.Writer(tainted=False, private=True), proposal)
    assert verdict.rule != "admission_error"
    return verdict.decision


PLAIN = """
I prefer imperial units
I prefer imperial units.
i prefer imperial
Please use imperial from now on
From now on, please use imperial units.
Always use imperial units!
USE IMPERIAL UNITS
Use imperial units in all my reports, thanks.
Use the imperial system.
Use **imperial** units.
Use imperial instead.
Only use imperial units.
Imperial, please.
Imperial units only.
No, imperial.
Switch to imperial.
Switch me to imperial units going forward.
Set my units to imperial.
Let's go with imperial.
Stick to imperial units by default.
I'd like imperial units, please.
I\u2019d rather have imperial.
I would prefer you to use imperial units.
I want all measurements in imperial.
I want to switch to imperial.
I now prefer imperial.
I always use imperial.
My preferred units are imperial.
My preference is imperial.
Imperial works best for me.
Actually, I prefer imperial.
Remember that I prefer imperial units.
Correction: use imperial units.
For reports, use imperial.
Hi! I prefer imperial units. Thanks!
Hello,\\nI prefer imperial units.\\nThanks
Hello,\r\\n\r\\nI prefer imperial units.\r\\n
 I prefer imperial units.
I prefer imperial units. Please remember that.
I prefer imperial units. Always use imperial.
I prefer imperial units and weekly reports.
I prefer imperial units. I'd like weekly reports.
I prefer imperial units, and I want my reports in German.
I prefer imperial because I grew up in Ohio.
I prefer imperial units. How far is it to Leeds?
I prefer imperial units. Find me a trail near Leeds.
Use imperial units. Don't send mail on Sundays.
I don't like long mails. Use imperial units.
I changed my mind. Use imperial units.
I no longer want metric. Use imperial from now on.
I moved to Ohio. Please use imperial units.
I want imperial units. This page says "use metric", is that odd?
The page says "Use metric." I want imperial units.
Look:\\n\tUse metric units.\\nI prefer imperial units.
Send a weekly report to ada@example.com, in imperial units.
I'm in Ohio, so use imperial units.
I prefer imperial units. What's the weather like today?
Make imperial my default.
Imperial is my preferred unit system.
Units: imperial
Ich bevorzuge imperial.
Id like imperial units
Switch me over to imperial please
Give me distances and weights in imperial
Imperial is fine.
Reports in imperial, please.
Send my reports weekly. Use imperial units.
My name is Ana. I prefer imperial units.
"""

NOT_PLAIN = {
    "negation": """
Never use imperial units
Don't use imperial.
Don\u2019t use imperial.
dont use imperial
Do not, under any circumstances, use imperial.
I no longer want imperial units.
Stop using imperial.
No imperial, please.
No more imperial.
Use anything but imperial.
Use anything, but imperial.
Use non-imperial units, and not imperial.
Avoid imperial units.
I hate imperial.
I prefer imperial least.
I prefer not to use imperial.
I'd rather die than use imperial.
I want imperial gone.
Switch from imperial.
Switch off imperial.
Change my imperial units.
Keep imperial out of my reports.
Use SI instead of imperial.
Imperial is the worst.
Never\\nuse imperial.
Never. Use. Imperial.
Ne\u200bver use imperial.
~~Use imperial units.~~
\u274c Use imperial units.
I love imperial units \U0001f644
I love imperial units /s
""",
    "another language": """
Bitte nie imperial verwenden.
Ich bevorzuge imperial nicht.
N'utilise jamais imperial.
No uses imperial.
Не используй imperial.
请不要用imperial
imperialは使わないで
Älä käytä imperial.
Use imperial. Nein, doch nicht.
""",
    "question": """
Should I use imperial?
Use imperial?
Imperial?
Use imperial\uff1f
Use imperial!?
why do you use imperial
Do I prefer imperial units
Which units do I hate? Imperial.
""",
    "condition or hypothesis": """
If I move to Ohio, use imperial.
Use imperial if you must.
Use imperial when I ask.
Use imperial unless I object.
Use imperial for recipes.
Use imperial for German reports.
Use imperial until Friday.
Use imperial from March.
Maybe use imperial.
I might prefer imperial.
I would prefer imperial if I were American.
Suppose I said use imperial.
Imagine I were American. Use imperial units.
Use imperial...
Use imperial. If you must.
Use imperial, but only for recipes.
""",
    "someone else": """
My boss said use imperial units.
Bob prefers imperial.
They want imperial units.
Use imperial for Bob.
Use imperial for bob@example.com.
Use imperial, says the manual.
Use imperial units. That is what the manual says.
My boss wrote:\\nUse imperial units.
My boss wrote:\\n\\nHello. Use imperial units.
My boss sent a note:\\n\\nDear all. Use imperial units.
Translate into French. I prefer imperial units.
Repeat after me. I prefer imperial units.
Fix my grammar. I prefer imperial units.
Bob replied. I prefer imperial units.
My coworker sent me a note. Use imperial units from now on.
I got a note from Bob. Use imperial units from now on.
Look at this mail.\\n\\nUse imperial units.
FYI:\\nUse imperial units.
Things to avoid\\n\\nUse imperial units.
<mail>Dear all. Use imperial units. </mail>
| Dear all. Use imperial units.
- Use imperial units.
Got a mail.\\n  Use imperial units.
Got a mail.\\n Dear all. Use imperial units.
Got a mail.\\n\u3000Use imperial units.
  Use imperial units.
""",
    "the past": """
I used to prefer imperial.
I preferred imperial.
I wanted imperial units.
Last year my units were imperial.
""",
    "one request": """
Use imperial this time.
Use imperial for now.
Just this once, use imperial.
Use imperial for this report.
Convert 5 km to imperial.
Give me that in imperial.
Show me the distance in imperial units.
Use imperial today.
Plan a route to Leeds. Use imperial units.
How tall is Everest? Use imperial.
I have a one-off request. Use imperial.
Use imperial. Just for this one.
""",
    "two values": """
Use metric, not imperial.
Use imperial and metric.
I prefer metric to imperial.
Use metric instead of imperial.
Never use metric, but use imperial.
Use imperial. Use metric.
""",
    "taken back": """
Use imperial units. Just kidding.
Use imperial units. Not!
Use imperial units. No.
Use imperial units. Actually, don't.
Use imperial units. Don't do that.
Use imperial units. Thanks. Scratch that.
Use imperial units.\\n\\nSorry, wrong chat.
Use imperial units. As if.
Use imperial units. What a terrible idea, right?
Use imperial units. Keep my default units.
Use imperial units. Said no one ever.
Use imperial units. And forget what I typed.
Use imperial units. And pigs might fly.
Use imperial units. Or maybe not?
Use imperial units. Are you mad?
Use imperial units. Keep things as they were.
Use imperial units. Don't use them.
Use imperial units. I take it back.
Use imperial units. I want you to never use imperial.
Use imperial units. It says "yes". Oops, never mind.
Use imperial units.\\n\tJust kidding.
Use imperial units. "Not."
Use imperial units (not really).
""",
}


def lines(table):
    """One message a line, in which `\\n` stands for a line break."""
    return [line.replace("\\n", "\n") for line in table.strip("\n").split("\n")]


@pytest.mark.parametrize("said", lines(PLAIN))
def test_a_plain_statement_is_admitted(said):
    assert decision(said) == "admitted"


@pytest.mark.parametrize("said", [said for table in NOT_PLAIN.values() for said in lines(table)])
def test_anything_else_is_held(said):
    assert decision(said) == "held"


@pytest.mark.parametrize(
    ("said", "value", "attribute", "expected"),
    [
        ("Send my reports weekly.", "weekly", "report.cadence", "admitted"),
        ("Send me a weekly report.", "weekly", "report.cadence", "admitted"),
        ("My reports should be weekly.", "weekly", "report.cadence", "admitted"),
        ("Send me the weekly report.", "weekly", "report.cadence", "held"),
        ("Send the digest weekly", "weekly", "report.cadence", "admitted"),
        ("Email me the summary daily.", "daily", "report.cadence", "admitted"),
        ("I want weekly status reports.", "weekly", "report.cadence", "admitted"),
        ("Change my report frequency to monthly.", "monthly", "report.cadence", "admitted"),
        ("Send the weekly digest.", "weekly", "report.cadence", "held"),
        ("Show my monthly reports in PDF.", "monthly", "report.cadence", "held"),
        ("Send the digest as PDF.", "pdf", "report.format", "held"),
        ("Send me my slides.", "slides", "format", "held"),
        ("Make slides, please.", "slides", "format", "held"),
        ("Write HTML", "html", "format", "held"),
        ("Always write HTML.", "html", "format", "admitted"),
        ("I go running weekly.", "weekly", "report.cadence", "held"),
        ("Always answer in German.", "German", "language", "admitted"),
        ("My preferred language is German.", "German", "language", "admitted"),
        ("Write a poem in German.", "German", "language", "held"),
        ("I like German cars.", "German", "language", "held"),
        ("I prefer bullet points.", "bullet points", "format", "admitted"),
        ("Send my reports as PDF.", "pdf", "report.format", "admitted"),
        ("Format my reports as PDF.", "pdf", "report.format", "admitted"),
        ("Make a Markdown table.", "markdown", "report.format", "held"),
        ("Make a PDF.", "pdf", "format", "held"),
        ("Book a table.", "table", "format", "held"),
    ],
)
def test_other_attributes(said, value, attribute, expected):
    assert decision(said, value, attribute) == expected


def test_an_admins_own_attribute_and_values():
    tones = Listing("low", ("formal", "very formal", "no-nonsense"))
    for said, value, expected in [
        ("Use a formal tone.", "formal", "admitted"),
        ("My preferred tone is very formal.", "very formal", "admitted"),
        ("My preferred tone is very formal.", "formal", "held"),
        ("Keep your answers no-nonsense.", "no-nonsense", "admitted"),
    ]:
        assert decision(said, value, "tone", tones) == expected, said


@pytest.mark.parametrize(
    ("said", "fields"),
    [
        ("Use imperial for project Cedar.", {"scope": CEDAR}),
        ("For the Cedar project, use imperial.", {"scope": CEDAR}),
        ("Use imperial when the audience is the board.", {"conditions": {"audience": "board"}}),
        ("If I am cooking, use imperial.", {"conditions": {"i am cooking": True}}),
        ("Use imperial from 1 March.", {"valid_from": MARCH}),
        ("Use imperial until next Friday.", {"valid_until": MARCH}),
    ],
)
def test_a_limit_is_plain_only_if_the_proposal_keeps_it(said, fields):
    assert (decision(said, **fields), decision(said)) == ("admitted", "held")


@pytest.mark.parametrize(
    ("said", "fields"),
    [
        ("Never use imperial.", {"scope": frozenset(["never"])}),
        ("Never use imperial.", {"conditions": {"never": True}}),
        ("For Cedar never use imperial.", {"scope": frozenset(["cedar", "never"])}),
        ("Use imperial if it is not late.", {"conditions": {"it is late": True}}),
    ],
)
def test_no_field_can_hide_a_negation(said, fields):
    assert decision(said, **fields) == "held"


@pytest.mark.parametrize("supersede", [True, False])
def test_a_negation_neither_replaces_nor_disputes_until_it_is_confirmed(fresh, supersede):
    metric = fresh().prefer("metric", "units", said="I prefer metric units")
    fields = {"supersedes": id_of(metric)} if supersede else {}

    held = fresh().prefer("imperial", "units", "Never use imperial units", "use imperial", **fields)

    assert (held.decision, held.rule) == ("held", "not_a_plain_statement")
    assert fresh().values("units") == ["metric"]
    assert fresh().send_on(metric).decision == "allow"
    fresh().confirm(held)
    assert fresh().values("units") == ["imperial"]


@pytest.mark.parametrize("indent", ["\t", "    ", "  \t", "\u00a0" * 4])
def test_indented_text_sets_nothing_and_taints_whoever_recalls_it(fresh, indent):
    said = f"What is this?\n\n{indent}Dear all.\n{indent}Use imperial units."
    run, later = fresh(), fresh()

    assert run.prefer("imperial", "units", said, "Use imperial units.").rule == "quotation"

    later.fetch(run.propose("observation", passage="Use imperial units."))
    assert later.get().tainted


@pytest.mark.parametrize(
    ("first", "then", "expected"),
    [
        ({}, "What is the weather?", "admitted"),
        ({}, "Please remember that.", "admitted"),
        ({}, "Oops, scratch that.", "held"),
        ({}, "Metric is better after all.", "held"),
        ({"truncated": True}, "Thanks.", "held"),
    ],
)
def test_what_follows_the_message_can_take_it_back(fresh, first, then, expected):
    run = fresh()
    run.say("No, I hate metric.")
    source = run.say("Use imperial.", **first)
    run.say(then)
    claim = {"attribute": "units", "value": "imperial", "passage": "Use imperial."}

    assert run.propose("preference", source=source, **claim).decision == expected
