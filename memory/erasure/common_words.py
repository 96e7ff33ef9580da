"""Words so common that finding them in another text is no sign of a copy."""

from memory.search.english import STOP_WORDS

_GROUPS = [
    # Small talk and the formulas of mail.
    """hi hello hey dear thanks thank please kind kindly best regards sincerely yours cheers sorry
    welcome yes okay ok good great fine well happy glad hope hopefully looking look forward soon
    free feel hesitate contact hearing advance wishes wish mr mrs ms dr sir madam
    hallo liebe lieber sehr geehrte geehrter damen herren vielen dank danke mit freundlichen
    freundliche grusse grussen bonjour merci beaucoup cordialement salutations hola gracias muchas
    saludos cordiales atentamente""",
    # What is left of a contraction, and other small words.
    """s d m ll re ve don won may will us let more most much many few only again still already now
    one two three first last next new old same own back down above below per via etc else
    something anything everything nothing someone anyone everyone""",
    # The commonest verbs.
    """get got go going come make made take give know think see seen say said tell ask need needs
    want like use used find found keep put work works working help try call called talk speak meet
    send sent sending read write written reply check review confirm agree agreed discuss follow
    save saved add added create created delete deleted update updated done attach attached
    share shared set start end open close closed receive received""",
    # Office life, and what tools answer.
    """mail email message messages subject body draft drafts note notes meeting meetings report
    reports summary agenda reminder question questions request details information info team
    project plan status list file files document attachment link page user users name address phone
    number order invoice result results error success successful successfully succeeded failed
    true false null none id text type content http https www com org net html""",
    # Times.
    """today tomorrow yesterday tonight morning afternoon evening time date day days week weeks
    weekend month months year years hour hours minutes daily weekly monthly quarterly yearly pm utc
    monday tuesday wednesday thursday friday saturday sunday january february march april june july
    august september october november december jan feb mar apr jun jul aug sep oct nov dec""",
    # The small words of German, French and Spanish, without their accents.
    """der die das den dem des ein eine einen einem einer kein keine und oder aber nicht auch noch
    nur schon ist sind war habe hat haben wird werden kann konnen bin ich du er sie es wir ihr uns
    mir mich dir dich ihnen sich mein meine dein deine ihre unser unsere im zu zum zur von vom bei
    nach aus auf fur uber um gegen dass wenn wie als ja nein bitte gut heute morgen problem""",
    """le la les un une et ou mais ne pas est sont ai je tu il elle nous vous ils mon ma mes votre
    de au aux en dans pour par sur avec ce cette que qui oui
    el los las una y o pero es esta yo mi su del al con por para como muy si""",
    # The small words of Chinese. Each character counts as a word.
    " ".join(
        "我你您他她它们的了是在有不没这那个和与也都很就要会能吗呢吧啊对给把被请好谢问题今明天"
    ),
]

COMMON_WORDS = STOP_WORDS.union(*(group.split() for group in _GROUPS))
