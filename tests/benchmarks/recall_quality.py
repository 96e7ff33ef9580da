"""Evidence recall@10 through the HTTP API: python -m tests.benchmarks.recall_quality FILE

FILE is a JSON list of conversations, each with `turns` (id, text, sitting, at) and `questions`
(question, evidence: the ids of the turns that answer it). Each conversation gets a namespace.
"""

import argparse
import json
from collections import defaultdict
from itertools import groupby
from pathlib import Path
from statistics import mean
from time import perf_counter

from django.conf import settings

from tests.benchmarks import recall_setup


def store(agent, user, turns):
    """The ids of the turns that each record stands for. Equal turns are one record."""
    records = defaultdict(set)
    for _, sitting in groupby(turns, lambda turn: turn.get("sitting")):
        run = agent.run(user)
        for turn in sitting:
            said = run.post("messages", author="user", text=turn["text"], at=turn.get("at"))
            kept = run.post(
                "memories", kind="observation", source=said.source, passage=turn["text"]
            )
            records[kept.record.id].add(turn["id"])
    return records


def ask(agent, user, question, records):
    """The share of the question's evidence that is among the ten records recalled."""
    answer = agent.run(user).post("recall", query=question["question"], limit=10)
    found = {turn for record in answer.records for turn in records[record.id]}
    evidence = set(question["evidence"])
    return len(found & evidence) / len(evidence)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    recall_setup.add_options(parser)
    parser.add_argument("--rerank", help="also measure with this cross-encoder")
    options = parser.parse_args()
    conversations = {
        f"user-{n}": each for n, each in enumerate(json.loads(options.file.read_bytes()))
    }
    with recall_setup.install(options.database) as database:
        from memory.search import model
        from tests.support.cast import Cast

        agent = Cast("bench").agent
        records = {user: store(agent, user, each["turns"]) for user, each in conversations.items()}

        def report(method):
            start = perf_counter()
            shares = [
                [ask(agent, user, q, records[user]) for q in each["questions"] if q["evidence"]]
                for user, each in conversations.items()
            ]
            every = [share for some in shares for share in some]
            print(
                f"{database}, {method}: recall@10 {mean(every):.1%} over {len(every)} questions "
                f"(by conversation: {', '.join(f'{mean(some):.1%}' for some in shares if some)}), "
                f"{(perf_counter() - start) / len(every) * 1000:.0f} ms a question",
                flush=True,
            )

        report("keyword")
        if options.model:
            recall_setup.use_model(options.model)
            report("hybrid")
        if options.rerank:
            model.load_cross_encoder(options.rerank)  # fails here, with the cause
            settings.RERANK_MODEL, model.PATIENCE_SECONDS = options.rerank, 600
            report("with the cross-encoder")


if __name__ == "__main__":
    main()
