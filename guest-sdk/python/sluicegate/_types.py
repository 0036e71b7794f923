"""The annotations that say what a port's blocks hold."""

import types
from typing import Annotated, Any, Union, get_args, get_origin

from wit_world.imports.manifest import Content

Json = Annotated[Any, Content.JSON]
"""One JSON value a block. So is any type other than `str`, `bytes` and `AnyContent`."""

AnyContent = Annotated[bytes, Content.ANY]
"""On an input, any content, as bytes. On an output, what the first such input receives."""


def content_of(annotation: object) -> Content:
    """The content of a port, from the `T` of its `Input[T]` or `Output[T]`."""
    if annotation == AnyContent:
        return Content.ANY
    if annotation is str:
        return Content.TEXT
    if annotation is bytes:
        return Content.BYTES
    return Content.JSON


def union_members(annotation: object) -> tuple[Any, ...]:
    """`A` and `B` for `A | B`. Any other annotation is its own only member."""
    if get_origin(annotation) in (Union, types.UnionType):
        return get_args(annotation)
    return (annotation,)
