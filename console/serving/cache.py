"""How values are kept in Redis."""

import json


class JsonSerializer:
    """In place of pickle, with which whoever can write to a shared Redis could run code here."""

    dumps = staticmethod(json.dumps)
    loads = staticmethod(json.loads)
