"""Runs each line of JSON-encoded code from standard input, so a stack starts Django only once."""

import gc
import io
import json
import sys
import traceback
from contextlib import redirect_stdout

import django
from django.db import close_old_connections

if __name__ == "__main__":
    gc.set_threshold(50_000)  # as the `pratique` command does
    django.setup()
    for line in sys.stdin:
        close_old_connections()
        error = ""
        with redirect_stdout(io.StringIO()) as output:
            try:
                exec(json.loads(line), {})
            except Exception:  # noqa: BLE001 - the test that sent the code raises it
                error = traceback.format_exc()
        print(json.dumps([output.getvalue(), error]), flush=True)
