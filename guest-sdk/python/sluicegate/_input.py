"""Reading blocks and lists. A batch is unpacked at once, so that looping over it runs no Python."""

import json
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from operator import length_hint
from typing import Any, Generic, TypeVar

from componentize_py_types import Err
from wit_world.imports import pipes
from wit_world.imports.manifest import Content

from ._errors import UserError, from_pipe
from ._output import flush_all, mark_all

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


@dataclass(frozen=True)
class Place:
    """Where a block came from: the label of its list, and its number since the last marker."""

    source: str | None
    line: int

    def error(self, code: str, message: str) -> UserError:
        """A user error about the block, which names this place."""
        where = f"record {self.line}" + (f" of {self.source}" if self.source else "")
        return UserError(code, f"{where}: {message}", details={"source": self.source, "line": self.line})


class Input(Generic[T]):
    """A stream of blocks to loop over.

    On the activity's first input port, the list markers that a loop passes go to every output.
    """

    def __init__(self, port: str, pipe: pipes.Reader, content: Content, pass_markers: bool) -> None:
        self._port, self._pipe, self._content = port, pipe, content
        self.pass_markers = pass_markers
        self._blocks: Iterator[T] = iter([])
        self._waiting: deque[list[Any] | pipes.Mark] = deque()
        self._labels: list[str | None] = [None]
        self._line = 0
        self._ended = False

    def __iter__(self) -> Iterator[T]:
        return chain.from_iterable(self._runs())

    def __next__(self) -> T:
        return next(iter(self))

    def _runs(self) -> Iterator[Iterator[T]]:
        while (marker := self._advance()) is not False:
            if marker is True:
                yield self._blocks
            elif self.pass_markers:
                mark_all(marker)

    def items(self) -> Iterator[T | ListBegin | ListEnd]:
        """Its blocks and its list markers."""
        while (marker := self._advance()) is not False:
            if marker is True:
                yield next(self._blocks)
            else:
                yield ListBegin(marker.label) if marker.marker is pipes.Marker.LIST_BEGIN else ListEnd()

    def values(self) -> Iterator[T | List[T]]:
        """Its blocks and its whole lists."""
        open_lists: list[List[T]] = []
        for item in self.items():
            if isinstance(item, ListBegin):
                open_lists.append(List())
                open_lists[-1].label = item.label
                continue
            if isinstance(item, ListEnd) and not open_lists:
                raise UserError("unbalanced-list", f"on `{self._port}`, a list ends that never began")
            value = open_lists.pop() if isinstance(item, ListEnd) else item
            if open_lists:
                open_lists[-1].append(value)
            else:
                yield value
        if open_lists:
            raise UserError("unbalanced-list", f"on `{self._port}`, a list never ends")

    @property
    def place(self) -> Place:
        """Where the block that was read last came from."""
        return Place(self._labels[-1], self._line - length_hint(self._blocks))

    def close(self) -> None:
        """Tells the writer that no more is wanted. Never call it on the way to an error."""
        self._pipe.close()
        deque(self._blocks, maxlen=0)
        self._waiting.clear()
        self._ended = True

    def _holds_item(self) -> bool:
        return bool(length_hint(self._blocks) or self._waiting)

    def _advance(self) -> pipes.Mark | bool:
        """Takes the next marker, or says whether a block comes next or the stream has ended."""
        while not length_hint(self._blocks):
            if not self._waiting and not self._receive():
                return False
            part = self._waiting.popleft()
            if isinstance(part, pipes.Mark):
                if part.marker is pipes.Marker.LIST_BEGIN:
                    self._labels.append(part.label or self._labels[-1])
                elif len(self._labels) > 1:
                    self._labels.pop()
                self._line = 0
                return part
            self._blocks = iter(self._parse(part) if self._content is Content.JSON else part)
            self._line += len(part)
        return True

    def _receive(self) -> bool:
        if self._ended:
            return False
        flush_all()
        try:
            batch = self._pipe.read()
        except Err as error:
            raise from_pipe(error.value) from None
        if batch is None:
            self._ended = True
            return False
        blocks, first = self._cut(batch), 0
        for mark in batch.marks:
            self._waiting += (blocks[first : mark.after], mark) if mark.after > first else (mark,)
            first = mark.after
        if first < len(blocks):
            self._waiting.append(blocks[first:] if first else blocks)
        return True

    def _cut(self, batch: pipes.Batch) -> list[Any]:
        is_text = self._content in (Content.TEXT, Content.JSON)
        whole = batch.data.decode() if is_text and batch.data.isascii() else batch.data
        blocks: list[Any] = [whole[start:end] for start, end in pairwise([0, *batch.ends])]
        return list(map(bytes.decode, blocks)) if is_text and whole is batch.data else blocks

    def _parse(self, blocks: list[str]) -> list[Any]:
        values: list[Any] = []
        try:
            values.extend(map(json.loads, blocks))
        except (ValueError, RecursionError) as error:
            raise Place(self._labels[-1], self._line + len(values) + 1).error("bad-record", str(error)) from None
        return values


def in_step(*inputs: Input[Any]) -> Iterator[tuple[Any, ...]]:
    """One block or whole list from each input at a time. Inputs of uneven length are a user error."""
    streams, end = [one.values() for one in inputs], object()
    while True:
        values = tuple(next(stream, end) for stream in streams)
        ports = {value is end: one._port for value, one in zip(values, inputs, strict=True)}
        if False not in ports:
            return
        if True in ports:
            raise UserError("uneven-inputs", f"`{ports[True]}` ended while `{ports[False]}` had more values")
        yield values


def select(inputs: Sequence[Input[T]]) -> Iterator[Input[T]]:
    """Each time, an input that has a block or a marker waiting, until all have ended."""
    while waiting := [one for one in inputs if not one._ended]:
        ready = next((one for one in waiting if one._holds_item()), None)
        if ready is not None:
            yield ready
            continue
        flush_all()
        try:
            index = pipes.select([one._pipe for one in waiting])
        except Err as error:
            raise from_pipe(error.value) from None
        waiting[index]._receive()
