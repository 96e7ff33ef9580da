import pytest

from pratique_client._transport.session import unless_not_found
from pratique_client.errors import ApiError


def not_found(code):
    yield from ()
    raise ApiError("No such run.", 404, {"code": code})


def test_a_run_that_retention_deleted_is_not_taken_for_a_strangers():
    assert list(unless_not_found(not_found("not_found"))) == []
    with pytest.raises(ApiError):
        list(unless_not_found(not_found("run_expired")))
