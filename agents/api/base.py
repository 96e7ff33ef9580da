"""What every endpoint shares: the key, the role, idempotency, pages and the schema."""

import inspect
import json
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

from django.db.models import Model, QuerySet
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import authentication, exceptions, negotiation, renderers, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from agents import erasure_hold, limits
from agents.actors import Actor
from agents.api import idempotency, throttle
from agents.api.idempotency import Outcome
from agents.api.parsing import Id, JsonParser, Shape
from agents.api.problems import CONTENT_TYPE, ProblemSerializer
from agents.identity import keys, scopes, suspension
from agents.models import STAFF_ROLES, Key, Role

M = TypeVar("M", bound=Model)
Body = dict[str, Any]
Handler = Callable[..., Response]
AGENTS_AND_STAFF = (Role.AGENT, *STAFF_ROLES)


class BearerKey(authentication.BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Key, Actor]:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise exceptions.NotAuthenticated("Send a key as `Authorization: Bearer KEY`.")
        if not (key := keys.live_key(secret.strip())):
            raise exceptions.AuthenticationFailed("The key is unknown, revoked or expired.")
        if key.suspended_by:
            raise exceptions.AuthenticationFailed(suspension.explain("key", key.tenant.slug))
        actor = request.META[Actor.IN_REQUEST] = keys.actor_of(key)
        return key, actor

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class BearerKeyScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]  # upstream
    target_class = BearerKey
    name = "key"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class AsciiJson(renderers.BaseRenderer):
    """JSON in ASCII, so that no invisible character reaches a terminal or a log unescaped."""

    media_type, format, charset = "application/json", "json", None

    def render(self, data: Any, *_: Any, **__: Any) -> bytes:
        return json.dumps(data, default=lambda moment: moment.isoformat()).encode()


class AlwaysJson(negotiation.DefaultContentNegotiation):
    def select_renderer(self, request: Request, renderers: Any, *_: Any, **__: Any) -> Any:
        return renderers[0], renderers[0].media_type


class Endpoint(APIView):
    authentication_classes = [BearerKey]
    permission_classes = []
    parser_classes = [JsonParser]
    renderer_classes = [AsciiJson]
    content_negotiation_class = AlwaysJson
    http_method_names = ["get", "post"]

    replayed = False

    @property
    def actor(self) -> Actor:
        return cast(Actor, self.request.auth)

    def once(
        self,
        perform: Callable[[], Outcome | None],
        keep: Callable[[Outcome], bool] = lambda _: True,
    ) -> Outcome:
        """Run `perform`, unless this request's Idempotency-Key has a kept outcome already."""
        key = self.request.headers.get("Idempotency-Key")
        if key is None:
            return perform() or {}
        request = [self.request.path, self.request.data]
        outcome, self.replayed = idempotency.once(self.actor, key, request, perform, keep)
        if self.replayed:
            self.headers["Idempotent-Replayed"] = "true"
        return outcome


_IDEMPOTENCY_KEY = OpenApiParameter(
    "Idempotency-Key", str, "header", description="Repeats of a request with this key act once."
)


def operation(
    name: str,
    *,
    roles: tuple[str, ...],
    answer: Any,
    takes: type[Shape] | None = None,
    status: int = 200,
) -> Callable[[Callable[..., Any]], Handler]:
    """Make a handler of `method(self, data, **path)`, and describe it in the OpenAPI schema.

    `data` is the query of a GET or the body of a POST, checked against `takes`. Fields that
    `takes` does not name are dropped.
    """

    def decorate(method: Callable[..., Any]) -> Handler:
        is_post = method.__name__ == "post"
        shape = (takes or Shape)()  # shared: it keeps nothing of a request, and is slow to make

        @wraps(method)
        def handler(self: Endpoint, request: Request, **path: str) -> Response:
            key = cast(Key, request.user)
            throttle.count(key, name)
            self.actor.require(*roles)
            scopes.require(key.scopes, name)
            if name not in erasure_hold.OPERATIONS:
                erasure_hold.check(key.tenant)
            given = request.data if is_post else request.query_params.dict()
            body = method(self, shape.run_validation(given), **path)
            self.headers["Cache-Control"] = "no-store"
            return Response(body, status)

        in_path = list(inspect.signature(method).parameters)[2:]
        documented = extend_schema(
            operation_id=name,
            summary=name.replace("_", " ").capitalize(),
            description=f"{inspect.getdoc(method) or ''}\n\nKey: {' or '.join(roles)}.".strip(),
            request=takes if is_post else None,
            parameters=[
                *(OpenApiParameter(each, str, "path") for each in in_path),
                *([_IDEMPOTENCY_KEY] if is_post else [takes] if takes else []),
            ],
            responses={status: answer, ("default", CONTENT_TYPE): ProblemSerializer},
        )
        return documented(handler)

    return decorate


def shaped(shape: type[Shape], row: Model, /, **given: Any) -> Body:
    """Return an answer with the fields of `shape`, each from `given` or else from `row`.

    A foreign key of the row gives its id. `shape(row).data` would copy every field on each call.
    """
    return {
        name: given[name] if name in given else row.serializable_value(name)
        for name in _field_names(shape)
    }


@cache
def _field_names(shape: type[Shape]) -> list[str]:
    return list(shape().fields)


class PageQuery(Shape):
    cursor = Id(required=False, help_text="`next` from the page before.")
    limit = serializers.IntegerField(
        min_value=1, max_value=limits.MAX_PAGE_SIZE, default=limits.PAGE_SIZE
    )


class Page(Shape):
    next = serializers.CharField(allow_null=True)


def page(rows: QuerySet[M], query: Body) -> tuple[list[M], str | None]:
    """Return a page of rows in order of creation, and the cursor of the next page."""
    if "cursor" in query:
        rows = rows.filter(pk__gt=query["cursor"])
    found = list(rows.order_by("pk")[: query["limit"] + 1])
    shown = found[: query["limit"]]
    return shown, shown[-1].pk if len(found) > len(shown) else None
