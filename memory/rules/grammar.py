"""Patterns for a plain statement of a preference, and for the sentences that may stand beside it.

Every pattern reads text in lower case, with single spaces and straight apostrophes.
"""

import re

# Placeholders, from the code points that Unicode keeps for a program's own use.
VALUE = "\ufdd0"  # the proposed value
NAME = "\ufdd1"  # the name of an attribute that an admin added, such as "tone"
OTHER = "\ufdd2"  # a value of another attribute
LIMIT = "\ufdd3"  # a phrase that the proposal keeps as its scope, a condition or a date
QUOTE = "\ufdd4"  # someone else's words

# A plain statement is made of the words below and no others. So a negation, a past tense, another
# person or an unknown language needs no rule of its own: it is simply not here.
_COURTESY = r"""(?:please|pls|kindly|hi(?:\ there)?|hello|hey|good\ (?:morning|afternoon|evening)
    |(?:thanks|thank\ you)(?:\ a\ lot|\ for\ your\ help)?|cheers|ok(?:ay)?|great|by\ the\ way)"""
_STANDING = r"""(?:always|only|now|from\ (?:now|here)\ on|going\ forward|in\ (?:the\ )?future
    |by\ default|in\ general|all\ the\ time|every\ time|everywhere)"""
_LEAD = rf"""(?:(?:{_COURTESY}|{_STANDING}|{LIMIT}|and|so|yes|actually|personally|btw|correction
    |(?:for|in)\ (?:all\ )?(?:my\ )?reports|for\ (?:future\ reference|the\ record)
    |(?:remember|note)(?:\ that)?|(?:no|also|sorry|fyi)(?=,))[,:]?\ )*"""
_SETTING = rf"""(?:(?:report|unit)\ )?
    (?:{NAME}|units|system|format|language|cadence|frequency|preference|default)"""
# A singular ("the report", "a table") makes a one-off request, so no such noun is listed.
_NOUN = rf"""(?:{VALUE}|{OTHER}|(?:the\ )?(?:{_SETTING}|reports)|measurements|answers|replies
    |responses|summaries|updates|messages|digests|newsletters|distances|weights|temperatures
    |status\ (?:reports|updates)|everything|things|me(?:\ over)?|(?<=to\ )[\w.+-]+@[\w.-]+\w
    |the\ {VALUE}\ {_SETTING}|an?\ {VALUE}\ {_SETTING}|on\ a\ {VALUE}\ basis)"""
_FOR = rf"for(?!\ (?:(?:all|of|my|your|the)\ )*[{VALUE}{OTHER}])"  # "for PDF reports" is a limit
_PHRASE = rf"""(?:(?:(?:in|to|with|as|using|{_FOR})\ )?(?:all\ (?:of\ )?)?(?:(?:my|your)\ )?
    (?:(?<!in\ )future\ )?{_NOUN}|{_STANDING}|{_COURTESY}|{LIMIT}|instead)"""
_PHRASES = rf"{_PHRASE}(?:[,;]?\ (?:and\ )?{_PHRASE})*"
_DO = rf"""(?:use|send|give|show|make(?:\ it)?|keep|set|go|stick|default|write|reply|answer|respond
    |speak|talk|format|display|report|e?mail|(?:switch|change)(?=.*\ to\ (?:the\ )?{VALUE}))"""
_WANT = rf"""i(?:\ (?:really|always|generally|usually|much|strongly|now|still|only))?
    (?:\ (?:prefer|want|like|love|need|use)|(?:'?d|\ would)\ (?:like|prefer|rather))
    (?:\ (?:(?:you\ )?to\ |(?:that\ )?you\ )?(?:always\ )?(?:{_DO}|get|have|receive|see))?"""
_MINE = rf"my\ (?:(?:preferred|default|favou?rite)\ )?{_SETTING}(?:\ preference)?"
_CLAUSE = rf"""{_LEAD}(?:
      (?:{_WANT}|prefer|(?:let's\ |(?:remember|be\ sure)\ to\ )?{_DO})\ {_PHRASES}
    | {_MINE}\ (?:is|are)\ {_PHRASES}
    | (?:all\ )?(?:my\ )?reports\ should\ (?:always\ )?be\ {_PHRASES}
    | it's\ {VALUE}\ for\ me
    | {VALUE}(?:\ {_NOUN})?\ (?:is|are|works?)\ (?:best|{_MINE})(?:,?\ {_PHRASES})?)"""
_OTHER_LANGUAGES = rf"""
      ich\ bevorzuge\ {VALUE} | bitte\ (?:immer\ )?{VALUE}(?:\ verwenden)?
    | je\ préfère\ (?:le\ )?{VALUE} | prefiero\ {VALUE} | prefiro\ {VALUE} | preferisco\ {VALUE}
    | (?:以后|报告)?请用\ ?{VALUE}\ ?(?:发送|回答)? | {VALUE}でお願いします"""
_END = r"\ ?[.!\u3002]?!*"


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.VERBOSE)


STATEMENT = _compile(rf"(?:{_CLAUSE}(?:,?\ and\ {_CLAUSE})?|{_OTHER_LANGUAGES}){_END}")
FRAGMENT = _compile(  # such as "Weekly, please."
    rf"""{_LEAD}(?:(?:reports\ )?(?:in\ )?|{_SETTING}:\ ){VALUE}(?:\ is\ fine)?
    (?:,?\ {_PHRASES})?{_END}"""
)
COURTESY = _compile(
    rf"(?:(?:{_COURTESY}|remember\ (?:that|this|it))[,\ ]*)+{_END}"  # says nothing of its own
)
# "A weekly report" and "send the digest weekly" recur. "The weekly report" is a single report.
_REPORT, _CADENCE = "(?:report|digest|summary|update|newsletter)", "(daily|weekly|monthly)"
RECURRING = _compile(rf"\b(?:a\ {_CADENCE}\ {_REPORT}|(?:the|my)\ {_REPORT}\ {_CADENCE})\b")
# These fit STATEMENT but are one-off requests: "Send my weekly reports", "Make slides".
ONE_REQUEST = _compile(
    rf"""\bmy\ {VALUE}
    | ^(?:{_COURTESY},?\ )*(?:make|write|show|send|set)(?:\ me)?\ {VALUE}(?:,?\ {_COURTESY})*{_END}$
    """
)
CLAUSE_BREAK = _compile(r"(?<=,)\ (?:but|so)\ |,?\ (?:because|since)\ (?=i[\ '])")
DATE = r"""(?:the|of|next|this|end|week|month|year|tomorrow|\d[\d./-]*(?:st|nd|rd|th)?(?<![./-])
    |(?:mon|tues|wednes|thurs|fri|satur|sun)day|january|february|march|april|may|june|july|august
    |september|october|november|december)"""

# A sentence before the statement must be a complete one about the user. A heading, a request or a
# sentence about someone else may be introducing pasted text.
ABOUT_THE_USER = _compile(rf"{_LEAD}(?:i|my\ name)\b[\w\ ,;'\"()%/$€£.-]*[.!,]")
INTRODUCES = _compile(
    r"""\b(?:this|these|here|next|following|below|today|translate|proofread|rewrite|got|received
    |found|copied)\b"""
)

# A sentence after the statement must change the subject: a question, a request or a personal fact.
NEW_SUBJECT = _compile(
    rf"""{_LEAD}(?:also\ )?(?:
      (?:what(?!\ an?\ )|how|where|when|who|which|(?:can|could|will|would)\ you
        |(?:is|are)\ there)\b.*\?$
    | (?:(?:don't|do\ not|never)\ )?(?:{_DO}|find|tell|compare|summari[sz]e|list|explain|help|book
        |plan|check|search|look|draft|convert|calculate|create|add|ignore|call|mail)\ \w+\ \w
    | i(?:'m|\ am)\ (?:an?|from|in|based)\b
    | (?:{_WANT}|i\ (?:also|live|work|grew))\b)"""
)
REFERS_BACK = _compile(
    r"""\b(?:that|this|those|these|they|them|same|other|old|usual|previous|before|current|default)\b
    | \bit\b(?!.*\?)  # but not "How far is it?"
    """
)

# These words make the user confirm, even in a sentence that passes the patterns above.
QUALIFIES = _compile(
    r"""\b(?:sa(?:id|ys?)|wr(?:ote|ites)|told|tells|asks|asked|reads|quot\w+|past(?:e|ed)|according
    |wants|prefers|imagine|suppose|pretend|hypothetical\w*|example|if|unless|until|except|only|once
    |one-(?:off|time)|for\ now|temporar\w+|opposite)\b"""
)
TAKES_BACK = _compile(
    r"""\b(?:actually|kidding|jok\w+|jk|sarcas\w+|wait|oops|never\ ?mind|nvm|scratch|instead|wrong
    |mistake|meant|second\ thoughts?|my\ mind|not\ really|(?:it|that|go|switch)\ back)\b
    | ^(?:no|nope|nah)\b | (?:n't|not|never)\ (?:remember|save|store)\b
    | \b(?:ignore|forget|disregard|cancel|undo|change)\b.{0,40}
      \b(?:that|this|it|me|my|what|above|earlier|last|anything|everything)\b"""
)
