"""A real ONNX embedding model, small enough to build in a test. Each topic is one dimension."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

TOPICS = ["dog puppy hound", "car truck vehicle", "money invoice budget", "rain storm weather"]
FATAL = "kaboom"  # its token lies outside the model's table, so inference fails


def build(folder, topics=TOPICS, *, cross_encoder=False):
    """As a cross-encoder, it gives each text a point for each word of the first topic."""
    words = {word: n for n, topic in enumerate(topics) for word in topic.split()}
    vocabulary = {word: n for n, word in enumerate(["[PAD]", "[UNK]", *words, FATAL])}
    table = np.zeros((len(vocabulary) - 1, len(topics)), np.float32)
    for word, topic in words.items():
        table[vocabulary[word], topic] = 1
    nodes = [helper.make_node("Gather", ["table", "input_ids"], ["states"])]
    if cross_encoder:
        nodes.append(helper.make_node("Constant", [], ["axis"], value_ints=[1]))
        nodes.append(helper.make_node("ReduceSum", ["states", "axis"], ["sums"], keepdims=0))
    graph = helper.make_graph(
        nodes,
        "topics",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["b", "t"])],
        [helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, None)],
        [numpy_helper.from_array(table, "table")],
    )
    (folder / "onnx").mkdir(parents=True, exist_ok=True)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, folder / "onnx/model.onnx")

    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"model_max_length": 64, "pad_token": "[PAD]"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return str(folder)
