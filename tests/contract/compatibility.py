"""What in a new OpenAPI schema would break a program written against an old one.

A request may only come to accept more, and an answer may only come to promise more. An answer
may gain enum values, as clients treat a value that they don't know as a denial.
"""

import math

_UPPER = ("maximum", "maxLength", "maxItems", "maxProperties")
_LOWER = ("minimum", "minLength", "minItems", "minProperties")
_RESTRICTIONS = ("pattern", "format", "multipleOf", "uniqueItems")


def breaking_changes(old, new):
    return list(_Comparison(old, new).operations())


class _Comparison:
    def __init__(self, old, new):
        self.old, self.new = old, new

    def operations(self):
        for path, methods in self.old["paths"].items():
            for method, was in methods.items():
                where = f"{method.upper()} {path}"
                if not (now := self.new["paths"].get(path, {}).get(method)):
                    yield f"{where}: route removed"
                    continue
                if was.get("operationId") != now.get("operationId"):
                    yield f"{where}: operation renamed"
                yield from self.request(_inputs(was), _inputs(now), f"{where} request")
                for status, response in was["responses"].items():
                    contents = now["responses"].get(status, {}).get("content", {})
                    for kind, content in response.get("content", {}).items():
                        at = f"{where} {status}"
                        if kind in contents:
                            yield from self.answer(content["schema"], contents[kind]["schema"], at)
                        else:
                            yield f"{at}: answer removed"

    def request(self, was, now, where):
        was, now = _resolved(was, self.old), _resolved(now, self.new)
        if was.get("nullable") and not now.get("nullable"):
            yield f"{where}: no longer takes null"
        if "oneOf" in was or "oneOf" in now:
            for form in _forms(was):
                if all(list(self.request(form, other, where)) for other in _forms(now)):
                    yield f"{where}: a form removed or narrowed"
            return
        if not _within(was, now):
            yield f"{where}: type narrowed"
        if "enum" in now and not ("enum" in was and set(was["enum"]) <= set(now["enum"])):
            yield f"{where}: value removed"
        for limit in _UPPER:
            if now.get(limit, math.inf) < was.get(limit, math.inf):
                yield f"{where}: {limit} lowered"
        for limit in _LOWER:
            if now.get(limit, -math.inf) > was.get(limit, -math.inf):
                yield f"{where}: {limit} raised"
        for rule in _RESTRICTIONS:
            if rule in now and now[rule] != was.get(rule):
                yield f"{where}: {rule} narrowed"
        if "default" in was and was["default"] != now.get("default"):
            yield f"{where}: default changed"
        for name in sorted({*now.get("required", ())} - {*was.get("required", ())}):
            yield f"{where}.{name}: newly required"
        yield from _parts(was, now, where, self.request)

    def answer(self, was, now, where):
        was, now = _resolved(was, self.old), _resolved(now, self.new)
        if now.get("nullable") and not was.get("nullable"):
            yield f"{where}: newly nullable"
        if "oneOf" in was or "oneOf" in now:
            for form in _forms(now):
                if all(list(self.answer(other, form, where)) for other in _forms(was)):
                    yield f"{where}: a new form"
            return
        if not _within(now, was) or was.get("format") not in (None, now.get("format")):
            yield f"{where}: type changed"
        for name in sorted({*was.get("required", ())} - {*now.get("required", ())}):
            if name in now.get("properties", {}):
                yield f"{where}.{name}: newly optional"
        yield from _parts(was, now, where, self.answer)


def _inputs(operation):
    """Parameters and body as the fields of one object, so that the same rules cover them."""
    given = {f"{each['in']}:{each['name']}": each for each in operation.get("parameters", ())}
    body = operation.get("requestBody", {})
    given["body"] = body | body.get("content", {}).get("application/json", {"schema": {}})
    return {
        "properties": {name: each["schema"] for name, each in given.items()},
        "required": [name for name, each in given.items() if each.get("required")],
    }


def _resolved(schema, document):
    if "$ref" in schema:
        return document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    if "allOf" in schema:  # how a reference is made nullable, or given a description
        (only,) = schema["allOf"]
        return _resolved(only, document) | schema
    return schema


def _forms(schema):
    return schema.get("oneOf", [schema | {"nullable": False}])


def _within(inner, outer):
    """Whether every value of the inner schema's type is of the outer one's."""
    types = inner.get("type"), outer.get("type")
    return types[1] in (None, types[0]) or types == ("integer", "number")


def _parts(was, now, where, compare):
    for name, field in was.get("properties", {}).items():
        if name in now.get("properties", {}):
            yield from compare(field, now["properties"][name], f"{where}.{name}")
        else:
            yield f"{where}.{name}: field removed"
    for key in ("items", "additionalProperties"):
        if was.get(key) or now.get(key):
            yield from compare(was.get(key, {}), now.get(key, {}), f"{where}[]")
