"""The decorators, and the description that they work out from annotations.

`@activity` and `@agent` run during the build, when `main.py` is imported. They leave their function or
class as it is, and record a `Declaration` of it here. So a wrong annotation fails the build, and a run
only has to look the declaration up.
"""

import inspect
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypedDict, TypeVar, get_args, get_origin, overload

from wit_world.imports.manifest import Arity, Content, Description, Port

from ._config import from_json, schema_of
from ._errors import UserError
from ._input import Input
from ._output import Output
from ._rejects import Rejects
from ._types import content_of, union_members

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
class Declaration:
    """The one activity or agent of this component. Its `target` is the author's function or class."""

    target: Callable[..., Any]
    description: Description
    config_type: Any = None
    rejects_ports: set[str] = field(default_factory=set)

    def config_arguments(self, config: str) -> dict[str, Any]:
        """The keyword argument `config` for the target, or no argument if it takes no configuration."""
        if self.config_type is not None:
            return {"config": from_json(self.config_type, json.loads(config))}
        if config != "{}":
            raise UserError("invalid-config", "it takes no configuration")
        return {}


_declarations: list[Declaration] = []


def the_declaration() -> Declaration:
    if len(_declarations) != 1:
        raise TypeError(f"main.py must have one @activity or @agent, and it has {len(_declarations)}")
    return _declarations[0]


def _declare(target: Any, name: str | None, version: str, needs: Needs | None) -> None:
    description = Description(
        name=name or _kebab_case(target.__name__),
        version=version,
        summary=_first_paragraph(target.__doc__ or ""),
        config_schema=None,
        inputs=[],
        outputs=[],
        extra=json.dumps({"needs": needs}),
    )
    declaration = Declaration(target, description)
    for parameter in inspect.signature(target, eval_str=True).parameters.values():
        if parameter.name == "config":
            declaration.config_type = parameter.annotation
            description.config_schema = json.dumps(schema_of(parameter.annotation))
        elif parameter.annotation is Rejects:
            declaration.rejects_ports.add(parameter.name)
            description.outputs.append(Port(parameter.name, "Bad records.", Content.JSON, Arity.OPTIONAL))
        else:
            _declare_port(description, parameter.name, parameter.annotation)
    _declarations.append(declaration)


def _kebab_case(name: str) -> str:
    """`large-orders` for the function `large_orders`, and for the class `LargeOrders`."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|_", "-", name).lower()


def _first_paragraph(docstring: str) -> str:
    paragraph = docstring.strip().split("\n\n")[0]
    return " ".join(paragraph.split())


def _declare_port(description: Description, name: str, annotation: Any) -> None:
    members = union_members(annotation)
    if type(None) in members:
        arity = Arity.OPTIONAL
        pipe_type = next(member for member in members if member is not type(None))
    elif get_origin(annotation) is list:
        arity = Arity.MANY
        pipe_type = get_args(annotation)[0]
    else:
        arity = Arity.ONE
        pipe_type = annotation

    if get_origin(pipe_type) is Input:
        ports = description.inputs
    elif get_origin(pipe_type) is Output:
        ports = description.outputs
    else:
        raise TypeError(f"`{name}` must be annotated as Input[…] or Output[…], or be named `config`")
    ports.append(Port(name, "", content_of(get_args(pipe_type)[0]), arity))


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
