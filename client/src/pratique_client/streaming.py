"""A filter for streamed markdown, so that displaying it fetches nothing at any point.

Renderers disagree on where code and HTML begin, and half a document parses differently from the
whole. So the filter does not parse: it breaks whatever could open an image, a tag or a diagram,
even inside code. Each rule looks a bounded way ahead, so chunk boundaries make no difference.
"""

import inspect
import re
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable, Iterator

HELD_CHARS = 32_768  # the most clean text held back because later text could complete it

_ALT = r"[^\[\]<\r\n]{0,500}"
_TARGET = r"[^()\r\n]{0,4096}"
_ATTRIBUTES = r"[\s/][^<>]{0,4096}"
_FENCE = r"(?:```(?!`)|~~~(?!~)|:::(?!:))"
_BLANKS = r"[ \t]{0,32}"
# Any other language may be one that a renderer draws (Mermaid, PlantUML, Vega) or sends away.
_ONLY_HIGHLIGHTED = (
    "bash|c|console|cpp|csharp|css|csv|diff|dockerfile|go|ini|java|javascript|js|json|kotlin|php"
    "|plaintext|powershell|py|python|ruby|rust|sh|shell|sql|swift|text|toml|ts|typescript|xml|yaml"
)
_OPENERS = rf"""
      (?P<image> !\[(?P<alt>{_ALT})\] (?: \({_TARGET}\) | \[{_ALT}\] ) | <img{_ATTRIBUTES}> )
    | !(?=\[)         # any other image
    | <(?=[a-z/!?%])  # HTML, and with it all CSS and SVG
    | (?P<fence> {_FENCE} (?! {_BLANKS} (?:{_ONLY_HIGHLIGHTED})? {_BLANKS} (?:[\r\n]|\Z) ) )
"""
_UNDECIDED = rf"""
    (?P<undecided>
      (?: ! (?: \[{_ALT} (?: \] (?: \({_TARGET} | \[{_ALT} )? )? )?
        | < (?: i | im | img (?:{_ATTRIBUTES})? )?
        | `{{1,2}} | ~{{1,2}} | :{{1,2}}
        | {_FENCE} {_BLANKS} [a-z]{{0,16}} {_BLANKS}
      ) \Z
    )
"""
_FLAGS = re.VERBOSE | re.IGNORECASE | re.ASCII
_MIDWAY = re.compile(f"(?=[!<`~:]) (?: {_UNDECIDED} | {_OPENERS} )", _FLAGS)
_AT_END = re.compile(_OPENERS, _FLAGS)
# An image whose address no later text can change.
_SELF_CONTAINED = re.compile(r"!\[[^`\\|]*\]\(https?://[\w.~:/?#@$&+,;=%-]+\)", re.ASCII)


class StreamFilter:
    """Filters one streamed document. Display only what `feed` and `close` return.

    Start with `tainted=False` if the run is clean so far, and call `taint` when it no longer is.
    """

    def __init__(self, *, tainted: bool = True) -> None:
        self._tainted = tainted
        self._undecided = ""
        self._last = ""  # the last decided character that is no blank
        self._ready: list[str] = []
        self._held: list[tuple[str, str]] = []  # as written, and as filtered
        self._held_chars = 0

    def taint(self) -> None:
        """Start filtering, including any text that has not been returned yet."""
        self._tainted = True
        self._ready += (filtered for _, filtered in self._held)
        self._held.clear()

    def feed(self, chunk: str) -> str:
        """Add a chunk, and return the text that is now safe to display, which may be empty."""
        self._scan(_MIDWAY, self._undecided + chunk)
        return self._take()

    def close(self) -> str:
        """End the document, and return the text that was held back."""
        self._scan(_AT_END, self._undecided)
        self._ready += (written for written, _ in self._held)
        self._held.clear()
        return self._take()

    def _scan(self, pattern: re.Pattern[str], text: str) -> None:
        start, end = 0, len(text)
        for found in pattern.finditer(text):
            if found.lastgroup == "undecided":
                end = found.start()
                break
            plain = text[start : found.start()]
            self._put(plain, plain)
            self._put(found[0], self._filtered(found))
            start = found.end()
        self._put(text[start:end], text[start:end])
        self._undecided = text[end:]

    def _filtered(self, found: re.Match[str]) -> str:
        if found["image"]:  # no brackets, which a `!` before them would make an image again
            return f"⟦image removed: {found['alt']}⟧" if found["alt"] else "⟦image removed⟧"
        if found["fence"]:  # after a word it opens no block, however deep in lists or quotes
            return found[0] if self._last.isalnum() else f"{found[0]}text "
        return f"{found[0]} "

    def _put(self, written: str, filtered: str) -> None:
        self._last = written.rstrip(" \t")[-1:] or self._last
        if self._tainted:
            self._ready.append(filtered)
        elif not self._held and (written == filtered or _SELF_CONTAINED.fullmatch(written)):
            self._ready.append(written)
        elif written:
            # Tainted text could yet finish this tag, define this reference or fill this diagram.
            self._held.append((written, filtered))
            self._held_chars += len(written)
            if self._held_chars > HELD_CHARS:
                self.taint()

    def _take(self) -> str:
        ready, self._ready = self._ready, []
        return "".join(ready)


def filter_stream(
    chunks: Iterable[str], *, tainted: Callable[[], bool] | None = None
) -> Iterator[str]:
    """Yield the chunks, filtered so that displaying them fetches nothing.

    With `tainted`, which is called after each chunk arrives, filtering starts once it returns true.
    """
    stream = StreamFilter(tainted=tainted is None)
    for chunk in chunks:
        if tainted and tainted():
            stream.taint()
            tainted = None
        if shown := stream.feed(chunk):
            yield shown
    if shown := stream.close():
        yield shown


async def afilter_stream(
    chunks: AsyncIterable[str], *, tainted: Callable[[], bool | Awaitable[bool]] | None = None
) -> AsyncIterator[str]:
    """`filter_stream` for asyncio. `tainted` may be async."""
    stream = StreamFilter(tainted=tainted is None)
    async for chunk in chunks:
        answer = tainted and tainted()
        if await answer if inspect.isawaitable(answer) else answer:
            stream.taint()
            tainted = None
        if shown := stream.feed(chunk):
            yield shown
    if shown := stream.close():
        yield shown
