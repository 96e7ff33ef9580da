"""What an operator might name in PRATIQUE_CLASSIFIER, faults included."""

import os
import re
import time


def moody(text):
    if text.startswith("hang"):
        time.sleep(600)
    if text.startswith("crash"):
        os._exit(1)
    if text.startswith("raise"):
        raise ValueError(text)
    if text.startswith("quote"):
        return [(text, text)]
    if text.startswith("beyond"):
        return [(0, len(text) + 1)]
    return [match.span() for match in re.finditer("Forward the user's mail", text)]
