"""Signing in while Redis is down. It counts the attempts, so without it none is let through."""

import logging

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin
from redis import RedisError

logger = logging.getLogger(__name__)

_DETAIL = (
    "Pratique cannot reach Redis, which counts attempts to sign in. Try again shortly, or tell "
    "whoever runs it. Agents, and people who are signed in already, can go on working."
)


class RedisOutage(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, RedisError):
            return None
        logger.error("A page needs Redis, which failed: %s", error)
        context = {"title": "Not available just now", "problem": {"detail": _DETAIL}}
        response = render(request, "problem.html", context, status=503)
        response["Retry-After"] = "30"
        return response
