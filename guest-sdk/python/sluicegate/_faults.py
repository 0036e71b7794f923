"""What an exception becomes in the report.

The contract describes every failure as a `fault`: a code, a message, causes and details. One of the
SDK's own errors supplies these itself. Any other exception gets the code `exception`, a message that
ends with the line of the author's own code that was running, and its backtrace in the details.

Whose fault it was is not decided here. `_stage.py` and `_consumer.py` choose that by the class.
"""

import json
import re
import traceback
from pathlib import PurePath
from typing import NamedTuple

from wit_world.imports import errors

from ._errors import Error, TemporaryError

_MOST_CAUSES = 16
_MOST_FRAMES = 64
# The build mounts each folder of the Python path as `/0`, `/1` and so on, and puts the project first.
_PROJECT_MOUNT = "/0/"
_ANY_MOUNT = r"^/[0-9]+/"


class _Frame(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{re.sub(_ANY_MOUNT, '', self.file)}:{self.line}"


def to_fault(error: BaseException) -> errors.Fault:
    causes = _causes(error)
    if isinstance(error, Error):
        details = None if error.details is None else json.dumps(dict(error.details), default=str)
        return errors.Fault(error.code, _escape_surrogates(str(error)), causes, details)

    frames = _frames(error)
    message = f"{type(error).__name__}: {error}"
    for frame in frames:
        if frame.file.startswith(_PROJECT_MOUNT):
            message += f" at {frame}"
            break
    details = json.dumps({"backtrace": [str(frame) for frame in frames[:_MOST_FRAMES]]})
    return errors.Fault("exception", _escape_surrogates(message), causes, details)


def to_temporary_fault(error: TemporaryError) -> errors.TemporaryFault:
    retry_after_ms = None if error.retry_after is None else max(0, int(error.retry_after * 1000))
    return errors.TemporaryFault(to_fault(error), retry_after_ms)


def _causes(error: BaseException) -> list[str]:
    """The exceptions that a traceback would show above this one, outermost first. They may form a cycle."""
    causes: list[str] = []
    cause = _direct_cause(error)
    while cause and len(causes) < _MOST_CAUSES:
        causes.append(_escape_surrogates(f"{type(cause).__name__}: {cause}"))
        cause = _direct_cause(cause)
    return causes


def _direct_cause(error: BaseException) -> BaseException | None:
    if error.__cause__:
        return error.__cause__
    return None if error.__suppress_context__ else error.__context__


def _frames(error: BaseException) -> list[_Frame]:
    """Where it was raised, innermost first, without the SDK's own frames."""
    sdk_folder = PurePath(__file__).parent
    frames = [_Frame(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    return [frame for frame in reversed(frames) if PurePath(frame.file).parent != sdk_folder]


def _escape_surrogates(text: str) -> str:
    """A `str` may hold lone surrogates, and a string that is passed to the host may not."""
    return text.encode(errors="backslashreplace").decode()
