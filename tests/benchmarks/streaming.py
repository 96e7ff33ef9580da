"""The streaming filter's time against its input: python -m tests.benchmarks.streaming"""

from time import process_time

from pratique_client.streaming import filter_stream

PROSE = "Heat pumps cost 9,000. Note: see [the list](https://example.com/prices)!\n"
TEXTS = {
    "prose": PROSE,
    "images": "![a](https://x.test/?d=1) ",
    "openers only": "![<i```",
    "images that never end": "![a](" + "x" * 4000,
}
CHUNK_CHARS = 4
CHARS = 100_000


def seconds(unit, chars):
    text = (unit * (chars // len(unit) + 1))[:chars]
    chunks = [text[at : at + CHUNK_CHARS] for at in range(0, chars, CHUNK_CHARS)]
    started = process_time()
    "".join(filter_stream(chunks))
    return process_time() - started


if __name__ == "__main__":
    prose = seconds(PROSE, CHARS)
    print(f"prose: {prose / CHARS * CHUNK_CHARS * 1e6:.1f} microseconds a chunk")
    for name, unit in TEXTS.items():
        short, long = seconds(unit, CHARS), seconds(unit, 10 * CHARS)
        print(f"{name}: {short / prose:.1f} x prose; 10 x the text takes {long / short:.1f} x")
