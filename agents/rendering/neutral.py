"""Markdown that fetches nothing in anyone else's renderer.

Renderers disagree on where code, links and HTML begin and end, so nothing here depends on a parse.
Whatever could open a tag, image or link is broken up, even in code, mostly by one space. Unlike a
backslash or an entity, a space means the same to every renderer and reads well as plain text.
"""

import html

import regex

from agents.rendering.visible import BLANK_LINES, marker, reveal, text_plain

# Lines that draw nothing, although they are not empty.
_BLANK_RUN = regex.compile(
    r"^(?:(?:[\t\p{Zs}>\\]|&(?:nbsp|ensp|emsp|thinsp|#0*(?:32|160)|#x0*(?:20|a0));)*+\n)++",
    regex.MULTILINE | regex.IGNORECASE,
)
_ENTITY = regex.compile(r"&#?\w{1,32};")
_INLINE_IMAGE = regex.compile(r"!\[([^\[\]\n]*+)\]\(([^()\s`]++)\)")
_OPENER = regex.compile(
    r"""
      <(?:[\w.+-]++@[\w.-]++|https?://[\w./:%~-]++)>(*SKIP)(*FAIL)  # an address; has no attribute
    | <(?=[a-z/!?%])                                                # HTML, or any other autolink
    | !(?=\[)                                                       # image
    | \](?=\()                                                      # link, which hides its target
    | ^[\t\x20>*+\-0-9.)]*+\[(?:\\.|[^\[\]\\])*+\](?=:)             # reference definition
    """,
    regex.VERBOSE | regex.IGNORECASE | regex.ASCII | regex.MULTILINE | regex.DOTALL,
)
_FENCE = regex.compile(
    r"^([\t >*+\-0-9.)]*+(?:`{3,}+(?![^\n]*`)|~{3,}+|:{3,}+))[^\S\n]*+(\S[^\n]*)", regex.MULTILINE
)
# Any other language may be one that a renderer draws (Mermaid, PlantUML, Vega) or sends away.
_ONLY_HIGHLIGHTED = regex.compile(
    "bash|c|cpp|csharp|css|diff|go|ini|java|javascript|js|json|kotlin|php|py|python|ruby|rust"
    "|sh|shell|sql|swift|text|toml|ts|typescript|xml|yaml"
)


def neutralise(markdown: str) -> str:
    # Decoded tag characters can spell an image, so revealing comes first.
    text = text_plain(_ENTITY.sub(_spell_entity, fold_blank_lines(markdown)))
    text = _INLINE_IMAGE.sub(r"[image: \1, not loaded: `\2`]", text)
    text = _FENCE.sub(_plain_fence, text)
    # Twice: a definition is matched whole, and its label may hold another opener.
    return _OPENER.sub(r"\g<0> ", _OPENER.sub(r"\g<0> ", text))


def fold_blank_lines(markdown: str) -> str:
    def fold(run: regex.Match[str]) -> str:
        count = run[0].count("\n")
        return f"\n{marker(f'{count} blank lines')}\n\n" if count >= BLANK_LINES else run[0]

    return _BLANK_RUN.sub(fold, markdown)


def _spell_entity(entity: regex.Match[str]) -> str:
    """Spell out an entity such as `&#xE0041;`, which a renderer would draw as nothing."""
    character = html.unescape(entity[0])
    return entity[0] if reveal(character) == character else reveal(character)


def _plain_fence(fence: regex.Match[str]) -> str:
    opening, info = fence.groups()
    return fence[0] if _ONLY_HIGHLIGHTED.fullmatch(info.strip()) else f"{opening}text ({info})"
