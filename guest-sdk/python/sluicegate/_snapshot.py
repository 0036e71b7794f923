"""Living in a snapshot.

The build runs the top level of `main.py` once, and keeps the interpreter's memory in the component.
Every run starts from that memory, with no standard library on disk. So a module that was not imported
during the build cannot be imported later, and state that should differ between runs starts the same.
"""

import importlib
import random
import sys
from typing import Any, cast

# The standard library imports these only when they are first used, which would be too late.
_ENCODINGS = ("ascii", "cp1252", "idna", "latin_1", "unicode_escape", "utf_8_sig", "utf_16", "utf_16_be", "utf_16_le")
_LAZY_MODULES = ("_strptime", "copy", "heapq", "unicodedata", "warnings")


def preload() -> None:
    """Runs during the build, and imports what an author's code may need without naming it."""
    for encoding in _ENCODINGS:
        importlib.import_module(f"encodings.{encoding}")
    for module in _LAZY_MODULES:
        importlib.import_module(module)


def resume() -> None:
    """Runs before the author's code. It reseeds `random`, and has `print` reach the log a line at a time."""
    random.seed()
    for stream in (sys.stdout, sys.stderr):
        cast(Any, stream).reconfigure(line_buffering=True, errors="backslashreplace")
