"""Saying where a bad record came from."""

from dataclasses import dataclass

from ._errors import UserError


@dataclass(frozen=True)
class Place:
    """Where a block came from: the label of its list, and its number since the last marker."""

    source: str | None
    line: int

    def error(self, code: str, message: str) -> UserError:
        """A user error about the block, which names this place."""
        where = f"record {self.line} of {self.source}" if self.source else f"record {self.line}"
        return UserError(code, f"{where}: {message}", details={"source": self.source, "line": self.line})
