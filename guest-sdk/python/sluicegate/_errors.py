"""The exceptions by which an activity says whose fault a failure is, and those by which a pipe ends it.

`Terminated` and `Closed` are not failures of the activity, and derive from `BaseException` so that an
author's `except Exception` lets them through.
"""

from collections.abc import Mapping

from wit_world.imports import pipes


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


def from_pipe_error(error: object) -> BaseException:
    """The exception that stands for one of the contract's pipe errors."""
    if isinstance(error, pipes.PipeError_Io):
        return ProcessingError(error.value.code, error.value.message)
    if isinstance(error, pipes.PipeError_Closed):
        return Closed()
    return Terminated()
