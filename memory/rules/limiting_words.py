"""The English words by which a message is cut into clauses, and one clause limits another."""

import regex


def _any_of(words: str) -> str:
    return "(?:" + "|".join(words.split()).replace("_", r"\s+") + r")(?!\w)"


def _pattern(*parts: str) -> regex.Pattern[str]:
    return regex.compile(r"(?<![\w'])(?:" + "|".join(parts) + ")", regex.IGNORECASE)


_DENIAL = _any_of(r"""
    not no never nor neither none nobody nothing without hardly barely rarely seldom cannot \w+n't
    (?:do|does|did|ca|wo|is|was|are|ai|have|would|could|should)nt hat(?:e|es|ed) dislik\w+ detest
    avoid\w* allergic refus\w+ den(?:y|ied) false wrong untrue less least rather instead
""")
_CONDITION = _any_of(r"""
    if unless whether provided providing assuming supposing (?:as|so)_long_as in_case depend\w*
    except\w* apart_from other_than only when whenever while whilst once until till til before after
    (?:had|were)_(?:i|we|he|she|they) should_(?:it|he|she|they) were_it had_it_(?:not|been)
    in_the_event on_condition
""")
_REPORT = _any_of(r"""
    says? said saying tells? told claim\w* wr[io]tes? thinks? thought believ\w+ reckons? guess\w*
    heard assum\w+ doubt\w* wish\w* hop(?:e|es|ed) dream\w* wonder\w* according rumou?r\w*
    apparently supposedly allegedly maybe perhaps probably possibly might
""")
_PRETENCE = _any_of(r"""
    pretend\w* imagin\w+ suppose hypothetical\w* role-?play\w* fiction\w* translat\w+ lies?
    (?:let'?s|lets)_say character proofread grammar rephrase
""")
_RETRACTION = _any_of(r"""
    kidding joking joke jk lied lying sarcas\w+ any_?more no_longer not_really not_true
    (?:scratch|ignore|forget)_that never_?mind not(?=\W*$) no_wait wait_no i_meant? who_knows
""")
_TIME = _any_of(r"""
    used_to formerly previously ago back_(?:in|then|when) as_a_(?:kid|child|teen\w*|student)
    sometimes occasionally usually mostly temporar\w+ for_now for_the_(?:moment|time) during since
    from_\w+_(?:to|on) starting soon today tonight tomorrow yesterday (?:19|20)\d\d
    (?:week|month|year|day|night|morning|afternoon|evening|weekend|weekday|holiday|vacation)s?
    (?:mon|tues|wednes|thurs|fri|satur|sun)days? (?:summer|winter|spring|autumn)s? lent ramadan
    january february march april in_may june july august september october november december
    at_(?:work|home|most|lunch|dinner) up_to
""")
_PREPOSITION = _any_of("in on at of to for from with by as like about during since than")
_FILLER = _any_of(r"""
    hi hey hello oh ok okay so well yes yeah please pls also btw by_the_way fyi anyway thanks p\.?s
    (?:can|could)_you remember note keep_in_mind (?:do_not|don'?t|never)_forget that this just
    for_(?:the_record|your_information) (?:i_want_you_to|you_should|so_you)_know actually now
""")

DENIAL = _pattern(_DENIAL)
# Words that govern the clauses after their own: "If it rains, ...", "Bob says ... and ...".
FRAME = _pattern(_CONDITION, _REPORT, _PRETENCE)
PRETENCE = _pattern(_PRETENCE)
RETRACTION = _pattern(_RETRACTION)
CORRECTION = _pattern(_any_of("no_wait wait_no i_meant?"))
QUALIFIER = _pattern(_CONDITION, _REPORT, _PRETENCE, _RETRACTION, _TIME)
LIMITER = _pattern(DENIAL.pattern, QUALIFIER.pattern)
# Words that open a clause which cannot stand alone.
DEPENDENT = _pattern(_CONDITION, _any_of("or_so not_that at_least"))
CONTRAST = _pattern(_any_of(r"but however (?:this|that|it)_\w+_only"))
SETTING = _pattern(_PREPOSITION)
FILLER = _pattern(rf"(?:{_FILLER}\W*)+")
SUBJECT = _pattern(_any_of("i im ive my we our you he she they it its this there what"))
SPEAKER = _pattern(_any_of("i im we"))
FIRST_PERSON = _pattern(_any_of("i im ive my we our"))
# After one of these, a subject continues its clause: "do I ...", "it is not true that I ...".
LINK = _pattern(
    _DENIAL,
    _CONDITION,
    _REPORT,
    _PRETENCE,
    _PREPOSITION,
    _any_of("that sure true mean know"),
    _any_of("do did does am is are was were had should would could can will"),
)
ENGLISH = _pattern(
    _any_of(r"""
        the and with that have but not you your i'm i've \w+n't dont like likes love live lives work
        prefer hate allergic moved my_\w+_(?:\w+_)?is i_(?:am|was|do|eat|own|use|play|drive|\w+ed)
    """)
)
# What stands between two clauses. A subject with no punctuation before it is a break of no width.
BREAK = regex.compile(
    r"""(?P<item>\s*\n\s*(?:[-*\u2022]|\d\d?[.)])\s+) | (?P<line>\s*\n\s*)
    | (?P<stop>(?<!\b(?:mrs?|ms|dr|st|e\.g|i\.e))(?<=[^\s.!])(?:[.!;]+|(?<=\?))(?:\s+|$)
        | [\u3002\uff01\uff1b])
    | ,?\s+(?:(?P<and>and|und|et|y|e|en|och|\u0438|&)|(?P<but>but|though|although|however))\b,?\s+
    | (?P<comma>,(?!\d)\s*|\s+[-\u2013\u2014]+\s+|[\uff0c\u3001\u060c]\s*|\s*[()]\s*)
    | (?P<bare>\s+)(?=(?:i|im|my|btw|also\ the|(?:can|could)\ you|please|what|how)\b)""",
    regex.IGNORECASE | regex.VERBOSE,
)
# The name of a secret with what follows it; a long number that is no year or bound; a mail
# address; a code of letters and digits.
SECRET = regex.compile(
    r"""(?<![a-z])(?:pin|passw(?:or)?d|pass(?:code|phrase|wort)|pw|kennwort|geheimzahl|cv[vc]|ssn
        |iban|secret|token|otp|(?:api|access|private)\ key|code(?=\ is|:)|mot\ de\ passe|senha
        |contrase\u00f1a|clave|wachtwoord|has\u0142o|пароль|пин|密码|暗証番号|パスワード|비밀번호)
        (?![a-z])(?:(?:\W*+\w++(?=\W)){0,5}?\W*+[^\W\da-z]{0,6}\d[a-z\d-]*(?:\ \d+)*
                    | (?:[^\w\n,;.]*\w[^\s,;]*){1,3})
    | (?<![a-z\d$\u20ac\u00a3]|\b(?:most|least|than|over|under|above|below|up\ to)\ )
        (?!(?:19|20)\d\d(?![ -]?\d))(?<!\d[ -])\d(?:[ -]?\d){3,}
    | (?<![\w.+-])[\w.+-]+@[\w.-]+
    | (?<![a-z\d])(?=[a-z\d]*[a-z])(?=[a-z\d]*\d)[a-z\d]{6,}""",
    regex.IGNORECASE | regex.VERBOSE,
)
