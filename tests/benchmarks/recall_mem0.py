"""mem0's side of recall_speed. It reads its records, then answers each query with its time."""

import json
import os
import sys
import tempfile
from importlib.metadata import version
from time import perf_counter


def main(folder):
    os.environ |= {"MEM0_TELEMETRY": "false", "ORT_DISABLE_TELEMETRY": "1", "MEM0_DIR": folder}
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from mem0 import Memory

    job = json.loads(input())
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
    print(json.dumps(version("mem0ai")), flush=True)
    for query in map(json.loads, sys.stdin):
        start = perf_counter()
        found = memory.search(query, filters={"user_id": "small"}, top_k=10)
        took = perf_counter() - start
        assert found["results"]
        print(took * 1000, flush=True)
    memory.vector_store.client.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
