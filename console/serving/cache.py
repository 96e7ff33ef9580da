"""How values are kept in Redis."""

import json
from typing import Any


class JsonSerializer:
    """In place of pickle, with which whoever can write to a shared Redis could run code here."""

    def dumps(self, value: Any) -> str:
        return json.dumps(value)

    def loads(self, data: bytes) -> Any:
        return json.loads(data)
