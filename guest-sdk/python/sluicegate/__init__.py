"""Write Sluicegate activities and agents in Python.

from sluicegate import Input, Output, activity

@activity
def upper(input: Input[str], output: Output[str]) -> None:
    for line in input:
        output.write(line.upper())
"""

from . import _snapshot, context
from ._declare import Agent, Entry, Needs, activity, agent
from ._errors import Error, IllegalStateError, ProcessingError, TemporaryError, Terminated, UserError
from ._input import Input, List, ListBegin, ListEnd, in_step, select
from ._output import Output
from ._place import Place
from ._rejects import Rejects
from ._types import AnyContent, Json

__all__ = [
    "Agent",
    "AnyContent",
    "Entry",
    "Error",
    "IllegalStateError",
    "Input",
    "Json",
    "List",
    "ListBegin",
    "ListEnd",
    "Needs",
    "Output",
    "Place",
    "ProcessingError",
    "Rejects",
    "TemporaryError",
    "Terminated",
    "UserError",
    "activity",
    "agent",
    "context",
    "in_step",
    "select",
]

_snapshot.preload()
