"""How an activity fails, and what an exception becomes in the report."""

import json
import re
import traceback
from collections.abc import Mapping
from pathlib import PurePath

from wit_world.imports import errors, pipes


class Error(Exception):
    """A failure with a stable `code`, such as `bad-row`, and `details` for programs."""

    def __init__(self, code: str, message: str, *, details: Mapping[str, object] | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.details = details


class UserError(Error):
    """The request or its data is wrong. The same request will fail again."""


class ProcessingError(Error):
    """A resource, the set-up or the activity itself is broken."""


class IllegalStateError(ProcessingError):
    """An agent is in the wrong state to be started or stopped."""


class TemporaryError(Error):
    """A retry may cure it, after `retry_after` seconds if that is known."""

    def __init__(
        self, code: str, message: str, *, retry_after: float | None = None, details: Mapping[str, object] | None = None
    ) -> None:
        super().__init__(code, message, details=details)
        self.retry_after = retry_after


class Terminated(BaseException):
    """The run is ending because of something elsewhere. `except Exception` does not catch it."""


class Closed(BaseException):
    """Nothing reads any output any more. It ends the activity with success."""


def from_pipe(error: object) -> BaseException:
    if isinstance(error, pipes.PipeError_Io):
        return ProcessingError(error.value.code, error.value.message)
    return Closed() if isinstance(error, pipes.PipeError_Closed) else Terminated()


def _frames(error: BaseException) -> list[tuple[str, int]]:
    """Where it was raised, innermost first. Each folder of the build is seen as `/0`, `/1` and so on."""
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    return [(name, line) for name, line in reversed(frames) if PurePath(name).parent != PurePath(__file__).parent]


def _show(frame: tuple[str, int]) -> str:
    return f"{re.sub(r'^/[0-9]+/', '', frame[0])}:{frame[1]}"


def _valid(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def fault(error: BaseException) -> errors.Fault:
    causes: list[str] = []
    cause = error
    while len(causes) < 16 and (
        inner := cause.__cause__ or (None if cause.__suppress_context__ else cause.__context__)
    ):
        causes.append(_valid(f"{type(inner).__name__}: {inner}"))
        cause = inner
    if isinstance(error, Error):
        details = None if error.details is None else json.dumps(dict(error.details), default=str)
        return errors.Fault(error.code, _valid(str(error)), causes, details)
    frames = _frames(error)
    own = next((frame for frame in frames if frame[0].startswith("/0/")), None)
    message = f"{type(error).__name__}: {error}" + (f" at {_show(own)}" if own else "")
    backtrace = json.dumps({"backtrace": [_show(frame) for frame in frames[:64]]})
    return errors.Fault("exception", _valid(message), causes, backtrace)


def temporary_fault(error: TemporaryError) -> errors.TemporaryFault:
    return errors.TemporaryFault(
        fault(error), None if error.retry_after is None else max(0, int(error.retry_after * 1000))
    )
