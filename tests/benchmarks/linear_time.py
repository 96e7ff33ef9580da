"""Time against size, on text shaped to be slow: python -m tests.benchmarks.linear_time [NAME]

Each shape is timed at an eighth of the stated limit and at the limit. Growth is the time per
character at the limit over that at the eighth: 1 is linear, and 8 is quadratic.
"""

import gc
import sys
from time import process_time

from agents import limits
from agents.rendering.markdown import render
from memory.rules import passages, quotation

STEP = 8
MOST_GROWTH = 3
MEASURABLE = 0.02  # seconds; below it, growth is noise
PROSE = 'Heat pumps cost 9,000. If *so*, see [the list](https://example.com/a) and "ask".\n\n'
MARKS = "\u0301\u0323"  # out of canonical order, so that normalising has to sort them


def repeated(*parts):
    """Text as a function of its size. A part in a list is written once; the others repeat."""
    growing = sum(isinstance(part, str) for part in parts)
    fixed = sum(len(part[0]) for part in parts if isinstance(part, list))
    return lambda size: "".join(
        part[0] if isinstance(part, list) else part * ((size - fixed) // growing // len(part))
        for part in parts
    )


def shapes(*forms):
    return {ascii(form): repeated(*form if isinstance(form, tuple) else (form,)) for form in forms}


MARKDOWN = shapes(
    *("[", "![", "]", "[a](", "[a](b", "[a](<b", '[](b "', "[a][", "[a]: b\n", "[a]:\n", "[a\n"),
    *("*a ", "*a_ ", "**a*", "~~a ", "`", "`a``", "\\", "&", "&a", "&#1;", "<", "<a ", "<a@", "a!"),
    *(
        ">",
        "> a\n",
        "- ",
        "- a\n",
        "1. ",
        "#",
        "a\n",
        "a\n=\n",
        "\n",
        " ",
        "\t",
        "```\n",
        ":::",
        "-",
    ),
    *("url(", "<img src=a>", "![a](b)", "<http://a>", "|", "|a|\n|-|\n\n", "\u200b", "\U000e0041"),
    *(("[", "]"), ("![", "](a)"), ("*", ["a"], "*"), (["[a]("], "("), (["> a\n"], "b\n")),
    *((["[a]: "], "b", ["\n\n"], "[a]"), (['[a]: b "'], "c\n"), (["|a|\n|-|\n"], "|b|\n")),
    *(("|a", ["\n"], "|-", ["\n"], "b\n"), (["<img "], "a ", [">"]), (["a"], " ", ["a"])),
    *((["[a](http://"], "\u0430", [")"]), (["[a](http://"], MARKS, [")"]), (["a"], MARKS)),
)
QUOTED = shapes(
    *('"', "'a ", " '", "`", "```a", "~~~\n", "~~~~\n~~~a", "> a\n", "\n", " ", "\u201c", '1"'),
    *("on \n", "on " * 60 + "\n", "--\n", "<q", "<q></pre>", "<", "\u00ab\u00bb"),
)
SOURCES = shapes(
    *("a", "a ", ". ", "A. ", ".", "\n", "\n ", "<p ", "<p>", "\u3002", "\ufdfa", "\u00e9 ", "if"),
    *(
        (["a"], MARKS),
        (["a"], "\u0f73"),
        (["a"], "\uff9e\u0301"),
        ("a", [" b"]),
        ("\u00e9", [" b"]),
    ),
)


def find_quotation(text):
    list(quotation.split((0, len(text)), quotation.quoted_spans(text)))


def find_passage(text):
    """One that almost matches everywhere, and one that is found at the end only once folded."""
    passages.find("a" * (limits.PASSAGE_CHARS - 1) + "c", text)
    for place in passages.find("z z", text[:-2] + "zz"):
        passages.widen(place, text)


SUBJECTS = {
    "render": (render, limits.RENDER_CHARS, MARKDOWN),
    "quotation": (find_quotation, limits.SOURCE_CHARS, QUOTED),
    "passage": (find_passage, limits.SOURCE_CHARS, SOURCES),
    "sentences": (passages.limiting, limits.SOURCE_CHARS, SOURCES),
}


def seconds(function, text):
    gc.collect()
    started = process_time()
    function(text)
    return process_time() - started


def measure(name):
    """Print the subject's worst figures, and return the shapes that are not linear."""
    function, limit, forms = SUBJECTS[name]
    prose = min(seconds(function, repeated(PROSE)(limit)) for _ in range(3))
    growth, times = {}, {}
    for label, shape in forms.items():
        short = min(seconds(function, shape(limit // STEP)) for _ in range(2))
        times[label] = seconds(function, shape(limit))
        growth[label] = times[label] / short / STEP if times[label] > MEASURABLE else 1
    steepest, slowest = max(growth, key=growth.get), max(times, key=times.get)
    print(
        f"{name}: {len(forms)} shapes of {limit:,} characters; prose takes {prose:.2f} s\n"
        f"  steepest growth {growth[steepest]:.1f}, on {steepest}\n"
        f"  slowest {times[slowest] / prose:.1f} times prose, on {slowest}"
    )
    return [f"{name} {label}: {it:.1f}" for label, it in growth.items() if it > MOST_GROWTH]


if __name__ == "__main__":
    if steep := [line for name in sys.argv[1:] or SUBJECTS for line in measure(name)]:
        sys.exit("\n".join(["Not linear:", *steep]))
