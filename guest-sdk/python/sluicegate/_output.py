"""Writing blocks. They wait here until a batch is full, the writer is slow, or any pipe is called."""

import json
from collections.abc import Callable, Iterable
from itertools import accumulate
from time import monotonic
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from componentize_py_types import Err
from wit_world.imports import pipes, spelled_pipes
from wit_world.imports.manifest import Content

from ._errors import Closed, ProcessingError, from_pipe

if TYPE_CHECKING:
    from ._input import Place

T = TypeVar("T")

_BATCH = 144 << 10
_LARGEST_BYTES_BLOCK = 4 << 20
# What a block counts as on top of its length, so that empty ones fill a batch too.
_OVERHEAD = 16
_PATIENCE = 0.02

_to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
_outputs: "list[Output[Any]]" = []
_last_look = -_PATIENCE


class Output(Generic[T]):
    """A stream of blocks to write. It is completed when the activity returns.

    Writes are dropped once nothing reads it. When that is so of all outputs, the activity ends.
    """

    __slots__ = (
        "_blocks",
        "_finished",
        "_is_text",
        "_limit",
        "_marks",
        "_pipe",
        "_size",
        "_takes_markers",
        "closed",
        "write",
    )

    write: Callable[[T], None]
    """Writes one block."""

    def __init__(self, pipe: pipes.Writer, content: Content) -> None:
        self._pipe = pipe
        self._is_text = content in (Content.TEXT, Content.JSON)
        self._blocks: list[Any] = []
        self._marks: list[pipes.Mark] = []
        self._size = self._limit = 0
        self._finished = False
        self._takes_markers = True
        self.closed = False
        """Whether a write has found that nothing reads it any more."""
        writers = {Content.JSON: self._write_json, Content.BYTES: self._write_bytes}
        self.write = writers.get(content, self._write)
        _outputs.append(self)

    def _write(self, block: Any) -> None:
        self._blocks.append(block)
        self._size += len(block) + _OVERHEAD
        if self._size >= self._limit:
            self._attend()

    def _write_json(self, value: object) -> None:
        self._write(_to_json(value))

    def _write_bytes(self, data: Any) -> None:
        for start in range(0, len(data) or 1, _LARGEST_BYTES_BLOCK):
            self._write(bytes(data[start : start + _LARGEST_BYTES_BLOCK]))

    def write_all(self, blocks: Iterable[T]) -> None:
        """Writes each block."""
        write = self.write
        for block in blocks:
            write(block)

    def begin_list(self, label: str | None = None) -> None:
        """Begins a list, which may have a label such as a file's path."""
        self._mark(pipes.Marker.LIST_BEGIN, label)

    def end_list(self) -> None:
        """Ends the innermost list."""
        self._mark(pipes.Marker.LIST_END, None)

    def flush(self) -> None:
        """Sends what has been written. Call it only before a long wait on something other than a pipe."""
        flush_all()

    def finish(self) -> None:
        """Declares the stream complete before the activity returns. A later failure cannot undo it."""
        flush_all()
        self._finish()

    def _mark(self, marker: pipes.Marker, label: str | None) -> None:
        self._marks.append(pipes.Mark(len(self._blocks), marker, label))
        self._size += 8 * _OVERHEAD + len(label or "")
        if self._size >= self._limit:
            self._attend()

    def _attend(self) -> None:
        """Sends all that waits if this batch is full or slow. It looks at the clock only a few times a batch."""
        global _last_look
        before, _last_look = _last_look, monotonic()
        if self._size >= _BATCH or _last_look - before >= _PATIENCE:
            flush_all()
        else:
            self._limit = min(self._size * 16, _BATCH)

    def _flush(self) -> None:
        blocks, marks = self._blocks, self._marks
        self._blocks, self._marks, self._size, self._limit = [], [], 0, 0
        if self.closed or not (blocks or marks):
            return
        if self._finished:
            raise ProcessingError("write-after-finish", "an output was written after `finish`")
        if not (self._is_text and (data := "".join(blocks)).isascii()):
            blocks = list(map(str.encode, blocks)) if self._is_text else blocks
            data = b"".join(blocks).decode("latin-1")
        self._call(spelled_pipes.write, self._pipe, data, list(accumulate(map(len, blocks))), marks)

    def _finish(self) -> None:
        if not (self.closed or self._finished):
            self._finished = True
            self._call(self._pipe.finish)

    def _call(self, call: Callable[..., None], *arguments: object) -> None:
        try:
            call(*arguments)
        except Err as error:
            if not isinstance(error.value, pipes.PipeError_Closed):
                raise from_pipe(error.value) from None
            self.closed = True


class Rejects:
    """An optional output for bad records. Unless it is connected, the first one fails the activity."""

    def __init__(self, output: Output[object] | None) -> None:
        self._output = output
        if output is not None:
            output._takes_markers = False
        self._count = 0
        self.limit = 1000
        """How many it takes before the activity fails."""

    def add(self, record: object, error: object, place: "Place") -> None:
        """Sets a record aside, with what is wrong with it and where it came from."""
        self._count += 1
        if self._output is None or self._output.closed:
            raise place.error("bad-record", str(error))
        if self._count > self.limit:
            raise place.error("too-many-rejects", f"{error}; that is more than {self.limit} bad records")
        self._output.write({"record": record, "error": str(error), "source": place.source, "line": place.line})


def flush_all() -> None:
    for output in _outputs:
        output._flush()
    if any(output.closed for output in _outputs) and all(output.closed or output._finished for output in _outputs):
        raise Closed


def finish_all() -> None:
    flush_all()
    for output in _outputs:
        output._finish()


def mark_all(mark: pipes.Mark) -> None:
    for output in _outputs:
        if output._takes_markers and not output._finished:
            output._mark(mark.marker, mark.label)
