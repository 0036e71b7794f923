"""Writing blocks: batching, flushing and finishing.

A call to the host costs far more than a small block does, so each output gathers its blocks in a list
and sends them as one batch. All outputs are flushed together, on any of these occasions:

- Before a call that may wait on a pipe. Whoever that call waits for may in turn be waiting for a block
  that is held here, and the two would wait for ever.
- When one of them is full.
- When the activity writes slowly, so that a trickle of records is not held back. Reading the clock is a
  call to the host too, so it is read only each time that a batch has grown sixteenfold.

A reader may close its pipe early, as `head` does. That is no failure: later writes to that output are
dropped. Once no output is left that anyone reads, flushing raises `Closed`, which ends the activity
with success.

Batches go through the contract's `spelled-pipes`, as strings, and not through `writer.write`.
componentize-py never frees bytes that it has passed to the host, so a guest would run out of memory.
"""

import json
from collections.abc import Callable, Iterable
from itertools import accumulate
from time import monotonic
from typing import Any, Generic, TypeVar

from componentize_py_types import Err
from wit_world.imports import pipes, spelled_pipes
from wit_world.imports.manifest import Content

from ._errors import Closed, ProcessingError, from_pipe_error

T = TypeVar("T")

# A batch is full at this size. Blocks and markers count for more than their length, so that empty ones fill it too.
_BATCH_SIZE = 144 << 10
_BLOCK_OVERHEAD = 16
_MARKER_OVERHEAD = 128
# Bytes may be cut anywhere, so a write that is larger than this is cut up to fit the host's limits.
_LARGEST_BYTES_BLOCK = 4 << 20
# An activity counts as slow if this many seconds pass between two readings of the clock.
_SLOW_WRITER_GAP = 0.02
_GROWTH_BETWEEN_CHECKS = 16

_to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
_all_outputs: "list[Output[Any]]" = []
# The first reading counts as slow, so an activity's first block leaves at once.
_last_clock_reading = -_SLOW_WRITER_GAP


class Output(Generic[T]):
    """A stream of blocks to write. It is completed when the activity returns.

    Writes are dropped once nothing reads it. When that is so of all outputs, the activity ends.
    """

    __slots__ = (
        "_blocks",
        "_finished",
        "_is_text",
        "_marks",
        "_next_check",
        "_pipe",
        "_size",
        "_takes_markers",
        "closed",
        "write",
    )

    write: Callable[[T], None]
    """Writes one block."""

    def __init__(self, pipe: pipes.Writer, content: Content) -> None:
        self.closed = False
        """Whether a write has found that nothing reads it any more."""
        self._pipe = pipe
        self._is_text = content in (Content.TEXT, Content.JSON)
        self._finished = False
        self._takes_markers = True
        self._begin_batch()

        # The choice is made once, so that no write has to look at the content.
        if content is Content.JSON:
            self.write = self._write_json
        elif content is Content.BYTES:
            self.write = self._write_bytes
        else:
            self.write = self._write_block
        _all_outputs.append(self)

    def write_all(self, blocks: Iterable[T]) -> None:
        """Writes each block."""
        write = self.write
        for block in blocks:
            write(block)

    def begin_list(self, label: str | None = None) -> None:
        """Begins a list, which may have a label such as a file's path."""
        self._write_marker(pipes.Marker.LIST_BEGIN, label)

    def end_list(self) -> None:
        """Ends the innermost list."""
        self._write_marker(pipes.Marker.LIST_END, None)

    def flush(self) -> None:
        """Sends what has been written. Call it only before a long wait on something other than a pipe."""
        flush_all()

    def finish(self) -> None:
        """Declares the stream complete before the activity returns. A later failure cannot undo it."""
        flush_all()
        self._finish_pipe()

    def _begin_batch(self) -> None:
        self._blocks: list[Any] = []
        self._marks: list[pipes.Mark] = []
        self._size = 0
        # The size at which `_flush_if_due` is next called.
        self._next_check = 0

    def _write_block(self, block: Any) -> None:
        self._blocks.append(block)
        self._size += len(block) + _BLOCK_OVERHEAD
        if self._size >= self._next_check:
            self._flush_if_due()

    def _write_json(self, value: object) -> None:
        self._write_block(_to_json(value))

    def _write_bytes(self, data: Any) -> None:
        # Empty data is still one block. `bytes` copies a buffer that the author may go on to change.
        for start in range(0, len(data) or 1, _LARGEST_BYTES_BLOCK):
            self._write_block(bytes(data[start : start + _LARGEST_BYTES_BLOCK]))

    def _write_marker(self, marker: pipes.Marker, label: str | None) -> None:
        self._marks.append(pipes.Mark(len(self._blocks), marker, label))
        self._size += len(label or "") + _MARKER_OVERHEAD
        if self._size >= self._next_check:
            self._flush_if_due()

    def _flush_if_due(self) -> None:
        """Sends everything if this batch is full or the activity is slow, and otherwise sets when to check again."""
        global _last_clock_reading
        now = monotonic()
        is_slow = now - _last_clock_reading >= _SLOW_WRITER_GAP
        _last_clock_reading = now
        if is_slow or self._size >= _BATCH_SIZE:
            flush_all()
        else:
            self._next_check = min(self._size * _GROWTH_BETWEEN_CHECKS, _BATCH_SIZE)

    def _send_batch(self) -> None:
        blocks = self._blocks
        marks = self._marks
        self._begin_batch()
        if self.closed or not (blocks or marks):
            return
        if self._finished:
            raise ProcessingError("write-after-finish", "an output was written after `finish`")
        data, ends = _spell_text(blocks) if self._is_text else _spell_bytes(blocks)
        try:
            spelled_pipes.write(self._pipe, data, ends, marks)
        except Err as error:
            self._handle_pipe_error(error.value)

    def _finish_pipe(self) -> None:
        if self.closed or self._finished:
            return
        self._finished = True
        try:
            self._pipe.finish()
        except Err as error:
            self._handle_pipe_error(error.value)

    def _handle_pipe_error(self, error: object) -> None:
        """Notes that the reader has closed the pipe, which is no failure, and raises any other error."""
        if not isinstance(error, pipes.PipeError_Closed):
            raise from_pipe_error(error) from None
        self.closed = True


def _spell_bytes(blocks: list[bytes]) -> tuple[str, list[int]]:
    """The blocks end to end with one character for each byte, and the offset at which each ends."""
    return b"".join(blocks).decode("latin-1"), list(accumulate(map(len, blocks)))


def _spell_text(blocks: list[str]) -> tuple[str, list[int]]:
    """As `_spell_bytes`, for the UTF-8 of the blocks. ASCII is its own spelling, and needs no encoding."""
    text = "".join(blocks)
    if text.isascii():
        return text, list(accumulate(map(len, blocks)))
    return _spell_bytes(list(map(str.encode, blocks)))


def flush_all() -> None:
    """Sends everything. It raises `Closed` once nothing that could be written would be read."""
    for output in _all_outputs:
        output._send_batch()
    any_closed = any(output.closed for output in _all_outputs)
    if any_closed and all(output.closed or output._finished for output in _all_outputs):
        raise Closed


def finish_all() -> None:
    """Completes every output. All are flushed first, so that a failed write completes none of them."""
    flush_all()
    for output in _all_outputs:
        output._finish_pipe()


def pass_on_marker(mark: pipes.Mark) -> None:
    """Writes a list marker that an input has skipped to every output that takes such markers."""
    for output in _all_outputs:
        if output._takes_markers and not output._finished:
            output._write_marker(mark.marker, mark.label)
