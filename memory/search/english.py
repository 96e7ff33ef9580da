"""What the analysis knows of English, beside the Snowball stemmer."""

import re

CONTRACTION = re.compile(r"(?<=\w)'(?:s|d|m|ll|re|ve)\b")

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
