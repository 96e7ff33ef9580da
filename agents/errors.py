"""Errors that a caller can act on. The API, the console and the CLI each present them."""


class Problem(Exception):
    """`detail` names the cause to a person; `code` names it to a program."""

    status = 400
    code = "invalid"

    def __init__(self, detail: str, *, code: str = "", **extra: object) -> None:
        super().__init__(detail)
        self.detail = detail
        self.code = code or self.code
        self.extra = extra


class Invalid(Problem):
    pass


class FieldError(Invalid):
    """One named field is wrong, so a form can show `problem` beside it.

    If the field is a list, `item` may be the position of the wrong item, from 0.
    """

    def __init__(self, field: str, problem: str, item: int | None = None) -> None:
        super().__init__(f"{field}: {problem}")
        self.field, self.problem, self.item = field, problem, item


class Forbidden(Problem):
    status = 403
    code = "forbidden"


class NotFound(Problem):
    status = 404
    code = "not_found"


class Conflict(Problem):
    status = 409
    code = "conflict"


class TooLarge(Problem):
    status = 413
    code = "too_large"
