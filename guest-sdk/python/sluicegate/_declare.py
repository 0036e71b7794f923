"""The decorators, and the description that they work out from annotations."""

import inspect
import json
import random
import re
import sys
import typing
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypedDict, TypeVar, get_args, get_origin, overload

from wit_world.imports.manifest import Arity, Content, Description, Port

from ._errors import UserError
from ._input import Input
from ._output import Output, Rejects
from ._types import alternatives, build, content_of, schema_of

Target = TypeVar("Target", bound=Callable[..., object])


class Needs(TypedDict, total=False):
    """What a guest asks for. It grants nothing, but lets `sluicegate check` say what is missing."""

    read: list[str]
    write: list[str]
    net: list[str]
    secrets: list[str]
    memory: str


@dataclass(frozen=True)
class Entry:
    """An entry or a tombstone of the feed: its `id` or `ref`, and the element as a document."""

    id: str
    xml: str


class Agent(ABC):
    """A consumer of a change log. Its constructor is its start, and may take a `config`.

    A `UserError` sets an entry aside, a `TemporaryError` has it resubmitted, and any other stops the daemon.
    """

    @abstractmethod
    def consume(self, entry: Entry) -> None:
        """Takes a new or changed entry, perhaps more than once."""

    @abstractmethod
    def consume_deleted(self, entry: Entry) -> None:
        """Takes a deletion."""

    def stop(self) -> None:
        """Runs at shutdown."""
        return


@dataclass
class Declared:
    """The one activity or agent of this component."""

    target: Callable[..., Any]
    description: Description
    config: Any = None
    rejects: set[str] = field(default_factory=set)

    def configure(self, config: str) -> dict[str, Any]:
        """The `config` argument, if it takes one."""
        if self.config is not None:
            return {"config": build(self.config, json.loads(config))}
        if config != "{}":
            raise UserError("invalid-config", "it takes no configuration")
        return {}


_declared: list[Declared] = []


def declared() -> Declared:
    if len(_declared) != 1:
        raise TypeError(f"main.py must have one @activity or @agent, and it has {len(_declared)}")
    return _declared[0]


def wake() -> None:
    """Undoes what was frozen into the component when it was built."""
    random.seed()
    for stream in (sys.stdout, sys.stderr):
        typing.cast(Any, stream).reconfigure(line_buffering=True, errors="backslashreplace")


def _declare(target: Any, name: str | None, version: str, needs: Needs | None) -> None:
    own_name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|_", "-", target.__name__).lower()
    summary = " ".join((target.__doc__ or "").strip().split("\n\n")[0].split())
    description = Description(name or own_name, version, summary, None, [], [], json.dumps({"needs": needs}))
    made = Declared(target, description)
    for parameter in inspect.signature(target, eval_str=True).parameters.values():
        if parameter.name == "config":
            made.config = parameter.annotation
            description.config_schema = json.dumps(schema_of(made.config))
        elif parameter.annotation is Rejects:
            made.rejects.add(parameter.name)
            description.outputs.append(Port(parameter.name, "Bad records.", Content.JSON, Arity.OPTIONAL))
        else:
            _declare_port(description, parameter.name, parameter.annotation)
    _declared.append(made)


def _declare_port(description: Description, name: str, kind: Any) -> None:
    arity = Arity.ONE
    if type(None) in alternatives(kind):
        arity, kind = Arity.OPTIONAL, next(one for one in alternatives(kind) if one is not type(None))
    elif get_origin(kind) is list:
        arity, kind = Arity.MANY, get_args(kind)[0]
    if get_origin(kind) not in (Input, Output):
        raise TypeError(f"`{name}` must be annotated as Input[…] or Output[…], or be named `config`")
    ports = description.inputs if get_origin(kind) is Input else description.outputs
    ports.append(Port(name, "", content_of(get_args(kind)[0]), arity))


@overload
def activity(target: Target, /) -> Target: ...
@overload
def activity(
    *, name: str | None = None, version: str = ..., needs: Needs | None = None
) -> Callable[[Target], Target]: ...
def activity(
    target: Any = None, /, *, name: str | None = None, version: str = "0.1.0", needs: Needs | None = None
) -> Any:
    """Makes a function the activity of this component.

    Its parameters are its ports: `Input[T]` or `Output[T]`, either `| None` or in a `list`, or `Rejects`.
    One named `config` is a dataclass. Its docstring is its summary.
    """

    def decorate(target: Target) -> Target:
        _declare(target, name, version, needs)
        return target

    return decorate if target is None else decorate(target)


agent = activity
"""Makes a subclass of `Agent` the agent of this component. It takes the options of `activity`."""
