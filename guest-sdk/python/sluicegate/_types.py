"""From annotations to the content of ports, and to the schema and value of a configuration."""

import dataclasses
import enum
import types
import typing
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from wit_world.imports.manifest import Content

Json = Annotated[Any, Content.JSON]
"""One JSON value a block. So is any type other than `str`, `bytes` and `AnyContent`."""

AnyContent = Annotated[bytes, Content.ANY]
"""On an input, any content, as bytes. On an output, what the first such input receives."""

_SCALARS: dict[object, str] = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


def content_of(kind: object) -> Content:
    if kind == AnyContent:
        return Content.ANY
    return Content.TEXT if kind is str else Content.BYTES if kind is bytes else Content.JSON


def alternatives(kind: object) -> tuple[Any, ...]:
    return get_args(kind) if get_origin(kind) in (Union, types.UnionType) else (kind,)


def schema_of(kind: Any) -> dict[str, Any]:
    """The JSON Schema of a dataclass, or of the type of one of its fields."""
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if origin is Annotated:
        notes = [note for note in arguments[1:] if isinstance(note, str)]
        return schema_of(arguments[0]) | ({"description": " ".join(notes)} if notes else {})
    if len(alternatives(kind)) > 1:
        return {"anyOf": [schema_of(one) for one in arguments]}
    if origin is Literal:
        return {"enum": list(arguments)}
    if origin is list:
        return {"type": "array", "items": schema_of(arguments[0] if arguments else Any)}
    if origin is dict:
        return {"type": "object", "additionalProperties": schema_of(arguments[1] if arguments else Any)}
    if isinstance(kind, type) and issubclass(kind, enum.Enum):
        return {"enum": [member.value for member in kind]}
    if dataclasses.is_dataclass(kind):
        return _object_schema(kind)
    if kind is Any or kind in _SCALARS:
        return {} if kind is Any else {"type": _SCALARS[kind]}
    raise TypeError(f"a configuration cannot hold {kind!r}")


def _object_schema(kind: Any) -> dict[str, Any]:
    hints = typing.get_type_hints(kind, include_extras=True)
    fields = [field for field in dataclasses.fields(kind) if field.init]
    properties = {field.name: schema_of(hints[field.name]) for field in fields}
    for field in fields:
        if type(field.default) in _SCALARS:
            properties[field.name]["default"] = field.default
    required = [field.name for field in fields if field.default is field.default_factory is dataclasses.MISSING]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def build(kind: Any, value: Any) -> Any:
    """Makes a value of `kind` from JSON that the host has checked against its schema."""
    for one in alternatives(kind):
        origin, arguments = get_origin(one), get_args(one)
        if origin is Annotated:
            return build(arguments[0], value)
        if origin is list and isinstance(value, list):
            return [build(arguments[0], item) for item in value]
        if origin is dict and isinstance(value, dict):
            return {key: build(arguments[1], item) for key, item in value.items()}
        if isinstance(one, type) and dataclasses.is_dataclass(one) and isinstance(value, dict):
            hints = typing.get_type_hints(one)
            return one(**{key: build(hints[key], item) for key, item in value.items()})
        if isinstance(one, type) and issubclass(one, enum.Enum) and value is not None:
            return one(value)
    return value
