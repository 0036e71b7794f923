"""From the contract's `stage` interface to the author's function.

`Stage.run` wraps each of the host's pipes in an `Input` or an `Output`, calls the function with them by
name, and turns the way it ended into the contract's answer. componentize-py takes a raised `Err` as the
error of a function's result.

Outputs are completed only after the function has returned, or by an explicit `finish`. So an exception
can never make a cut-off stream look complete to its reader.
"""

import inspect
from typing import Any

from componentize_py_types import Err
from wit_world.imports import errors
from wit_world.imports.manifest import Arity, Description, Port

from ._declare import the_declaration
from ._errors import Closed, TemporaryError, Terminated, UserError
from ._faults import to_fault, to_temporary_fault
from ._input import Input
from ._output import Output, finish_all
from ._rejects import Rejects
from ._snapshot import resume

_activity = the_declaration()
if inspect.isgeneratorfunction(_activity.target) or inspect.iscoroutinefunction(_activity.target):
    raise TypeError("an activity is a plain function that writes to its outputs")


class Stage:
    def describe(self, config: str | None) -> Description:
        if config is not None:
            try:
                _activity.config_arguments(config)
            except Exception as error:
                raise Err(to_fault(error)) from None
        return _activity.description

    def run(self, config: str, inputs: list[Any], outputs: list[Any]) -> None:
        resume()
        ports = _port_arguments(inputs, outputs)
        try:
            _activity.target(**_activity.config_arguments(config), **ports)
            finish_all()
        except Closed:
            # Nothing reads any output. That is the readers' choice, and so a success.
            pass
        except Terminated:
            raise Err(errors.ActivityError_Terminated()) from None
        except UserError as error:
            raise Err(errors.ActivityError_User(to_fault(error))) from None
        except TemporaryError as error:
            raise Err(errors.ActivityError_Temporary(to_temporary_fault(error))) from None
        except BaseException as error:
            raise Err(errors.ActivityError_Processing(to_fault(error))) from None


def _port_arguments(inputs: list[Any], outputs: list[Any]) -> dict[str, Any]:
    """The argument for each of the function's ports, by name."""
    arguments: dict[str, Any] = {}
    for index, port in enumerate(_activity.description.inputs):
        is_first = index == 0
        readers: list[Input[Any]] = [Input(port.name, pipe, port.content, is_first) for pipe in _pipes(port, inputs)]
        arguments[port.name] = _fit_to_arity(port, readers)
    for port in _activity.description.outputs:
        writers: list[Output[Any]] = [Output(pipe, port.content) for pipe in _pipes(port, outputs)]
        output = _fit_to_arity(port, writers)
        arguments[port.name] = Rejects(output) if port.name in _activity.rejects_ports else output
    return arguments


def _pipes(port: Port, connections: list[Any]) -> list[Any]:
    return [connection.pipe for connection in connections if connection.port == port.name]


def _fit_to_arity(port: Port, ends: list[Any]) -> Any:
    if port.arity is Arity.MANY:
        return ends
    return ends[0] if ends else None
