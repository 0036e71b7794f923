"""From the dataclass of a configuration to its JSON Schema, and from JSON to an instance of it.

The host checks a configuration against the schema before the guest sees it. So `from_json` checks
nothing: it only builds the dataclasses and enums that the annotations ask for.
"""

import dataclasses
import enum
import typing
from typing import Annotated, Any, Literal, get_args, get_origin

from ._types import union_members

_JSON_TYPES: dict[object, str] = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


def schema_of(annotation: Any) -> dict[str, Any]:
    """The JSON Schema of a dataclass, or of the type of one of its fields."""
    origin = get_origin(annotation) or annotation
    arguments = get_args(annotation)
    if origin is Annotated:
        schema = schema_of(arguments[0])
        notes = [note for note in arguments[1:] if isinstance(note, str)]
        if notes:
            schema["description"] = " ".join(notes)
        return schema
    if len(union_members(annotation)) > 1:
        return {"anyOf": [schema_of(member) for member in arguments]}
    if origin is Literal:
        return {"enum": list(arguments)}
    if origin is list:
        return {"type": "array", "items": schema_of(arguments[0] if arguments else Any)}
    if origin is dict:
        return {"type": "object", "additionalProperties": schema_of(arguments[1] if arguments else Any)}
    if isinstance(annotation, type) and issubclass(annotation, enum.Enum):
        return {"enum": [member.value for member in annotation]}
    if dataclasses.is_dataclass(annotation):
        return _dataclass_schema(annotation)
    if annotation is Any:
        return {}
    if annotation in _JSON_TYPES:
        return {"type": _JSON_TYPES[annotation]}
    raise TypeError(f"a configuration cannot hold {annotation!r}")


def _dataclass_schema(cls: Any) -> dict[str, Any]:
    annotations = typing.get_type_hints(cls, include_extras=True)
    properties = {}
    required = []
    for field in dataclasses.fields(cls):
        if not field.init:
            continue
        schema = schema_of(annotations[field.name])
        if type(field.default) in _JSON_TYPES:
            schema["default"] = field.default
        if field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING:
            required.append(field.name)
        properties[field.name] = schema
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def from_json(annotation: Any, value: Any) -> Any:
    """Makes a value of the annotated type. Of a union, it takes the first member that has the value's shape."""
    for member in union_members(annotation):
        origin = get_origin(member)
        arguments = get_args(member)
        if origin is Annotated:
            return from_json(arguments[0], value)
        if origin is list and isinstance(value, list):
            return [from_json(arguments[0], item) for item in value]
        if origin is dict and isinstance(value, dict):
            return {key: from_json(arguments[1], item) for key, item in value.items()}
        if isinstance(member, type) and dataclasses.is_dataclass(member) and isinstance(value, dict):
            annotations = typing.get_type_hints(member)
            return member(**{key: from_json(annotations[key], item) for key, item in value.items()})
        if isinstance(member, type) and issubclass(member, enum.Enum) and value is not None:
            return member(value)
    return value
