"""What the operator has said on the command line."""

from dataclasses import dataclass

ANONYMOUS = "anonymous"  # the user of a request that names none, who may be anybody


@dataclass(frozen=True)
class Settings:
    upstream: str  # the provider's URL, up to but without "/v1"
    user: str  # for requests that name none
    wait: float = 0
    start_clean: bool = False
