"""What a guest can learn from the host and tell it. `print` and `logging` reach the log too."""

from typing import Literal

from wit_world.imports import context as _host

from ._errors import UserError


def log(message: object, level: Literal["debug", "info", "warn", "error"] = "info") -> None:
    """Logs a message."""
    _host.log(_host.Level[level.upper()], str(message))


def progress(done: int, total: int | None = None) -> None:
    """Reports how far the work is, in any unit."""
    _host.progress(done, total)


def secret(name: str) -> str:
    """The value of a secret. One that was not granted is a user error."""
    value = _host.secret(name)
    if value is None:
        raise UserError("not-granted", f"the secret `{name}` is not granted")
    return value


def attempt() -> int:
    """Counts from 1, across retries and restarts."""
    return _host.attempt()


def idempotency_key() -> str:
    """The same for every attempt at one piece of work, and different for any other."""
    return _host.idempotency_key()
