"""Errors as RFC 9457 problem documents."""

import logging
from collections.abc import Iterator
from http import HTTPStatus
from itertools import islice
from typing import Any

from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions, serializers

from agents.errors import Problem

logger = logging.getLogger(__name__)
CONTENT_TYPE = "application/problem+json"
ERRORS_LISTED = 20


class ProblemSerializer(serializers.Serializer[Any]):
    type = serializers.CharField()
    title = serializers.CharField()
    status = serializers.IntegerField()
    detail = serializers.CharField(help_text="The cause, for a person.")
    code = serializers.CharField(help_text="The cause, for a program.")


def problem(status: int, code: str, detail: str, **extra: Any) -> JsonResponse:
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status}
    return JsonResponse(
        {**body, "detail": detail, "code": code, **extra}, status=status, content_type=CONTENT_TYPE
    )


def handle(error: Exception, context: dict[str, Any]) -> JsonResponse:
    if isinstance(error, Problem):
        response = problem(error.status, error.code, error.detail, **error.extra)
        if "retry_after" in error.extra:
            response["Retry-After"] = str(error.extra["retry_after"])
        return response
    if isinstance(error, exceptions.ValidationError):
        faults = islice(_flatten(error.detail), ERRORS_LISTED)
        errors = [{"field": field, "detail": text} for field, text in faults]
        detail = " ".join(f"{each['field'] or 'body'}: {each['detail']}" for each in errors)
        return problem(400, "invalid", detail, errors=errors)
    if isinstance(error, exceptions.APIException):
        response = problem(error.status_code, error.default_code, str(error.detail))
        if error.status_code == HTTPStatus.UNAUTHORIZED:
            response["WWW-Authenticate"] = "Bearer"
        return response
    logger.error("Error in %s", type(context["view"]).__name__, exc_info=error)
    return problem(500, "server_error", "The server could not answer. Treat this as a denial.")


@csrf_exempt  # or a POST would get the CSRF page instead
def no_such_route(request: HttpRequest) -> JsonResponse:
    return problem(404, "not_found", "No such route. Routes have no trailing slash.")


def _flatten(detail: Any, path: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(detail, dict):
        for name, item in detail.items():
            inner = path if name == "non_field_errors" else f"{path}.{name}".lstrip(".")
            yield from _flatten(item, inner)
    elif isinstance(detail, list):
        for index, item in enumerate(detail):
            yield from _flatten(item, path if isinstance(item, str) else f"{path}.{index}")
    else:
        yield path, str(detail)
