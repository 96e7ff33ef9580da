"""Embedding by a real worker."""

import subprocess
import sys

from tests.memory import tiny_model

ADD = "from tests.memory.searching import Shelf; print(Shelf('A puppy', 'A truck').id)"
COUNT = "from memory.search.query import ranked; print(len(list(ranked([{!r}], 'dog'))))"


def install(make_stack, folder, *, sweep_seconds):
    model = tiny_model.build(folder / "model")
    env = {"PRATIQUE_EMBEDDING_MODEL": model, "PRATIQUE_SWEEP_SECONDS": sweep_seconds}
    stack = make_stack(serve=False, env=env)
    stack.start_worker()
    return stack


def test_a_new_record_wakes_a_worker_to_embed_it(make_stack, tmp_path, eventually):
    stack = install(make_stack, tmp_path, sweep_seconds="3600")
    namespace = stack.python(ADD)
    eventually(lambda: stack.python(COUNT.format(namespace)) == "1", timeout=60)


def test_the_sweep_embeds_a_record_whose_message_was_lost(make_stack, tmp_path, eventually):
    stack = install(make_stack, tmp_path, sweep_seconds="0.5")
    stack.python("import memory.search.index; memory.search.index.wake = lambda task: None")
    namespace = stack.python(ADD)
    eventually(lambda: stack.python(COUNT.format(namespace)) == "1", timeout=60)


def test_keyword_search_imports_nothing_of_the_extra(tmp_path):
    code = (
        "import django, sys; django.setup()\n"
        "import console.urls, memory.search.query, memory.search.index, memory.search.tasks\n"
        "assert not {'numpy', 'fastembed'} & set(sys.modules)"
    )
    env = {"DJANGO_SETTINGS_MODULE": "console.settings", "PRATIQUE_HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code], env=env, check=True)
