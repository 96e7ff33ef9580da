"""What the operator has said on the command line."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    upstream: str  # the provider's URL, up to but without "/v1"
    user: str  # for requests that name none
    wait: float = 0
    start_clean: bool = False
