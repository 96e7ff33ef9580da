"""Times mem0's local search on the job that recall_speed sends to standard input."""

import json
import os
import sys
import tempfile
from importlib.metadata import version
from statistics import median
from time import perf_counter


def main(folder):
    os.environ |= {"MEM0_TELEMETRY": "false", "ORT_DISABLE_TELEMETRY": "1", "MEM0_DIR": folder}
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from mem0 import Memory

    job = json.load(sys.stdin)
    name = job["model"]
    if name not in [known["model"] for known in TextEmbedding.list_supported_models()]:
        TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), 0)
    encoder = TextEmbedding(name, threads=1)
    size = len(next(encoder.embed("size")))
    memory = Memory.from_config(
        {
            "embedder": {"provider": "fastembed", "config": {"model": name}},
            "vector_store": {"config": {"path": f"{folder}/qdrant", "embedding_model_dims": size}},
            "llm": {"config": {"api_key": "unused, as nothing is inferred"}},
        }
    )
    memory.embedding_model.dense_model = encoder  # on one thread, like ours
    for text in job["texts"]:
        memory.add(text, user_id="small", infer=False)
    times = []
    for query in job["queries"]:
        start = perf_counter()
        found = memory.search(query, filters={"user_id": "small"}, top_k=10)
        times.append((perf_counter() - start) * 1000)
        assert found["results"]
    memory.vector_store.client.close()
    print(f"mem0 {version('mem0ai')}, the same records: search {median(times):.1f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
