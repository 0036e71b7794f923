"""Reading blocks and lists, out of the batches that cross the sandbox's boundary.

A batch is the bytes of its blocks end to end, the offset at which each block ends, and the list
markers that lie between blocks. Each line of Python that runs for a record costs more than the host's
whole handling of it. So a batch is unpacked at once into a queue of markers and runs, where a run is a
list of the blocks between two markers, and `for block in input` is served by that list's own iterator.

That leaves no place to count records as they are read. `Input.place` works the count out when it is
asked, from how many blocks the current run's iterator has left.

An activity chooses how much it sees of lists. A plain loop hides the markers, and on the first input
port writes them to every output, so that code which knows nothing of lists keeps them intact. `items`
gives each marker, and `values` gathers whole lists in memory. Neither passes a marker on.

Asking the host for a batch may wait, so all outputs are flushed first. `_output.py` says why.
"""

import json
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import chain, pairwise
from operator import length_hint
from typing import Any, Final, Generic, TypeVar

from componentize_py_types import Err
from wit_world.imports import pipes
from wit_world.imports.manifest import Content

from ._errors import UserError, from_pipe_error
from ._output import flush_all, pass_on_marker
from ._place import Place

T = TypeVar("T")


@dataclass(frozen=True)
class ListBegin:
    """The marker at the beginning of a list."""

    label: str | None = None


@dataclass(frozen=True)
class ListEnd:
    """The marker at the end of a list."""


class List(list["T | List[T]"], Generic[T]):
    """A whole list, with the lists in it."""

    label: str | None = None


class _Next(Enum):
    """What comes next on an input, if it is not a marker."""

    BLOCK = auto()
    END = auto()


# `items` compares with these for every block, and a global is found faster than an enum's member.
_BLOCK: Final = _Next.BLOCK
_END: Final = _Next.END


class Input(Generic[T]):
    """A stream of blocks to loop over.

    On the activity's first input port, the list markers that a loop passes go to every output.
    """

    def __init__(self, port: str, pipe: pipes.Reader, content: Content, pass_markers: bool) -> None:
        self.pass_markers = pass_markers
        self._port = port
        self._pipe = pipe
        self._content = content
        # What is left of the run that is being read, and the runs and markers that follow it in the batch.
        self._run: Iterator[T] = iter([])
        self._queue: deque[list[Any] | pipes.Mark] = deque()
        # For the stream and then each open list, its label or else that of the nearest list around it.
        self._labels: list[str | None] = [None]
        self._line_at_end_of_run = 0
        self._ended = False

    def __iter__(self) -> Iterator[T]:
        return chain.from_iterable(self._runs())

    def __next__(self) -> T:
        return next(iter(self))

    def items(self) -> Iterator[T | ListBegin | ListEnd]:
        """Its blocks and its list markers."""
        while (found := self._advance()) is not _END:
            if found is _BLOCK:
                yield next(self._run)
            elif found.marker is pipes.Marker.LIST_BEGIN:
                yield ListBegin(found.label)
            else:
                yield ListEnd()

    def values(self) -> Iterator[T | List[T]]:
        """Its blocks and its whole lists."""
        open_lists: list[List[T]] = []
        value: T | List[T]
        for item in self.items():
            if isinstance(item, ListBegin):
                begun: List[T] = List()
                begun.label = item.label
                open_lists.append(begun)
                continue

            if not isinstance(item, ListEnd):
                value = item
            elif open_lists:
                value = open_lists.pop()
            else:
                raise UserError("unbalanced-list", f"on `{self._port}`, a list ends that never began")

            if open_lists:
                open_lists[-1].append(value)
            else:
                yield value
        if open_lists:
            raise UserError("unbalanced-list", f"on `{self._port}`, a list never ends")

    @property
    def place(self) -> Place:
        """Where the block that was read last came from."""
        return Place(self._labels[-1], self._line_at_end_of_run - length_hint(self._run))

    def close(self) -> None:
        """Tells the writer that no more is wanted. Never call it on the way to an error."""
        self._pipe.close()
        # A loop may still hold this iterator, so it is used up and not replaced.
        deque(self._run, maxlen=0)
        self._queue.clear()
        self._ended = True

    def _runs(self) -> Iterator[Iterator[T]]:
        while (found := self._advance()) is not _END:
            if found is _BLOCK:
                yield self._run
            elif self.pass_markers:
                pass_on_marker(found)

    def _has_item(self) -> bool:
        return bool(length_hint(self._run) or self._queue)

    def _advance(self) -> pipes.Mark | _Next:
        """Waits until it is known what comes next. A marker is taken, and a block is left in `_run`."""
        while not length_hint(self._run):
            if not self._queue:
                self._receive()
                if self._ended:
                    return _END
            part = self._queue.popleft()
            if isinstance(part, pipes.Mark):
                self._track_marker(part)
                return part
            self._run = iter(self._parse_json(part) if self._content is Content.JSON else part)
            self._line_at_end_of_run += len(part)
        return _BLOCK

    def _track_marker(self, mark: pipes.Mark) -> None:
        if mark.marker is pipes.Marker.LIST_BEGIN:
            self._labels.append(mark.label or self._labels[-1])
        elif len(self._labels) > 1:
            self._labels.pop()
        self._line_at_end_of_run = 0

    def _receive(self) -> None:
        """Waits for the host's next batch and queues it, or finds that the stream has ended."""
        if self._ended:
            return
        flush_all()
        try:
            batch = self._pipe.read()
        except Err as error:
            raise from_pipe_error(error.value) from None
        if batch is None:
            self._ended = True
            return

        blocks = self._split(batch)
        run_start = 0
        for mark in batch.marks:
            if mark.after > run_start:
                self._queue.append(blocks[run_start : mark.after])
            self._queue.append(mark)
            run_start = mark.after
        if run_start < len(blocks):
            # Most batches are one run, which needs no copy.
            self._queue.append(blocks[run_start:] if run_start else blocks)

    def _split(self, batch: pipes.Batch) -> list[Any]:
        """The blocks of a batch: `str` for text and JSON, and otherwise `bytes`."""
        data = batch.data
        bounds = pairwise([0, *batch.ends])
        if self._content not in (Content.TEXT, Content.JSON):
            return [data[start:end] for start, end in bounds]
        if data.isascii():
            # Offsets in bytes are then offsets in characters, so one decoding serves all blocks.
            text = data.decode()
            return [text[start:end] for start, end in bounds]
        return [data[start:end].decode() for start, end in bounds]

    def _parse_json(self, blocks: list[str]) -> list[Any]:
        values: list[Any] = []
        try:
            # `extend` keeps the values that came before a failure, and so tells which block it was.
            values.extend(map(json.loads, blocks))
        except (ValueError, RecursionError) as error:
            place = Place(self._labels[-1], self._line_at_end_of_run + len(values) + 1)
            raise place.error("bad-record", str(error)) from None
        return values


def in_step(*inputs: Input[Any]) -> Iterator[tuple[Any, ...]]:
    """One block or whole list from each input at a time. Inputs of uneven length are a user error."""
    streams = [(source._port, source.values()) for source in inputs]
    while True:
        row = []
        ended_port = None
        longer_port = None
        for port, stream in streams:
            value = next(stream, _END)
            if value is _END:
                ended_port = port
            else:
                longer_port = port
                row.append(value)
        if longer_port is None:
            return
        if ended_port is not None:
            raise UserError("uneven-inputs", f"`{ended_port}` ended while `{longer_port}` had more values")
        yield tuple(row)


def select(inputs: Sequence[Input[T]]) -> Iterator[Input[T]]:
    """Each time, an input that has a block or a marker waiting, until all have ended."""
    while open_inputs := [source for source in inputs if not source._ended]:
        # The host does not know what an input has already received, so that is looked at first.
        ready = next((source for source in open_inputs if source._has_item()), None)
        if ready is not None:
            yield ready
            continue
        flush_all()
        try:
            index = pipes.select([source._pipe for source in open_inputs])
        except Err as error:
            raise from_pipe_error(error.value) from None
        open_inputs[index]._receive()
