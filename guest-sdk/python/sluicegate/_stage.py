"""From the contract's `stage` interface to the author's function."""

import inspect
from typing import Any

from componentize_py_types import Err
from wit_world.imports import errors
from wit_world.imports.manifest import Arity, Description, Port

from ._declare import declared, wake
from ._errors import Closed, TemporaryError, Terminated, UserError, fault, temporary_fault
from ._input import Input
from ._output import Output, Rejects, finish_all

_activity = declared()
if inspect.isgeneratorfunction(_activity.target) or inspect.iscoroutinefunction(_activity.target):
    raise TypeError("an activity is a plain function that writes to its outputs")


def _argument(port: Port, ends: list[Any]) -> Any:
    return ends if port.arity is Arity.MANY else ends[0] if ends else None


class Stage:
    def describe(self, config: str | None) -> Description:
        try:
            if config is not None:
                _activity.configure(config)
        except Exception as error:
            raise Err(fault(error)) from None
        return _activity.description

    def run(self, config: str, inputs: list[Any], outputs: list[Any]) -> None:
        wake()
        ports: dict[str, Any] = {}
        for index, port in enumerate(_activity.description.inputs):
            pipes = [given.pipe for given in inputs if given.port == port.name]
            ports[port.name] = _argument(port, [Input(port.name, pipe, port.content, index == 0) for pipe in pipes])
        for port in _activity.description.outputs:
            output = _argument(port, [Output(given.pipe, port.content) for given in outputs if given.port == port.name])
            ports[port.name] = Rejects(output) if port.name in _activity.rejects else output
        try:
            _activity.target(**_activity.configure(config), **ports)
            finish_all()
        except Closed:
            pass
        except Terminated:
            raise Err(errors.ActivityError_Terminated()) from None
        except UserError as error:
            raise Err(errors.ActivityError_User(fault(error))) from None
        except TemporaryError as error:
            raise Err(errors.ActivityError_Temporary(temporary_fault(error))) from None
        except BaseException as error:
            raise Err(errors.ActivityError_Processing(fault(error))) from None
