"""English stop words, contractions and irregular forms, to use beside the Snowball stemmer."""

import re

CONTRACTION = re.compile(r"(?<=\w)'(?:s|d|m|ll|re|ve)\b|\b[dw]on't\b")  # not Don, or won

# Function words. "may", "will" and "us" are left out: they are also a month, a name and a country.
STOP_WORDS = frozenset(
    """
    a an the this that these those some any each every all both either neither such other
    i me my mine myself we our ours ourselves you your yours yourself yourselves
    he him his himself she her hers herself it its itself they them their theirs themselves
    what which who whom whose when where why how
    am is are was were be been being have has had having do does did doing
    can could might must shall should would
    t isn aren wasn weren hasn haven hadn doesn didn couldn shouldn wouldn
    about after as at before between by during for from in into of off on onto out over
    through to under until up with
    and but if nor or because so than then though while not no there here too very also just
    """.split()  # noqa: SIM905 - a list literal would take a line a word
)

MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)

# Common forms that no stemmer can reach, so that "did she buy" finds "bought". Those that are as
# often another word (left, saw, rose, fell, lay) are left out.
_IRREGULAR = """
    become:became begin:began,begun break:broke,broken bring:brought build:built buy:bought
    catch:caught choose:chose,chosen come:came deal:dealt dig:dug draw:drew,drawn drink:drank
    drive:drove,driven eat:ate,eaten fall:fallen feed:fed feel:felt fight:fought find:found
    fly:flew,flown forget:forgot,forgotten freeze:froze,frozen get:got,gotten give:gave,given
    go:goes,went,gone grow:grew,grown hang:hung hear:heard hide:hid,hidden hold:held keep:kept
    know:knew,known learn:learnt lend:lent lose:lost make:made mean:meant meet:met pay:paid
    ride:rode,ridden run:ran say:said see:seen seek:sought sell:sold send:sent shake:shook,shaken
    show:shown sing:sang,sung sleep:slept speak:spoke,spoken spend:spent stand:stood
    steal:stole,stolen swim:swam take:took,taken teach:taught tell:told think:thought
    throw:threw,thrown understand:understood wake:woke,woken wear:wore,worn win:won
    withdraw:withdrew,withdrawn write:wrote,written
    child:children foot:feet knife:knives man:men mouse:mice person:people tooth:teeth wife:wives
    woman:women
"""
BASE_FORMS = {
    form: base
    for base, forms in (group.split(":") for group in _IRREGULAR.split())
    for form in forms.split(",")
}
