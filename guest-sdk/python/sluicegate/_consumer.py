"""From the contract's `consumer` interface to the author's class.

Starting the service makes the one instance of that class, and stopping it lets the instance go. A call
that does not fit, such as an entry before the start, fails with the code `illegal-state` and never
reaches the author's code.

The contract has one error type for starting and stopping, and another for entries. The class of the
exception chooses the case, and componentize-py takes a raised `Err` as the error of a function's result.
"""

from componentize_py_types import Err
from wit_world.exports import consumer
from wit_world.imports.manifest import Description

from ._declare import Agent, Entry, the_declaration
from ._errors import IllegalStateError, TemporaryError, UserError
from ._faults import to_fault, to_temporary_fault
from ._snapshot import resume

_declaration = the_declaration()
_running_agent: Agent | None = None


class Consumer:
    def describe(self) -> Description:
        return _declaration.description

    def start_service(self, config: str) -> None:
        global _running_agent
        try:
            if _running_agent is not None:
                raise IllegalStateError("illegal-state", "it is running already")
            resume()
            _running_agent = _declaration.target(**_declaration.config_arguments(config))
        except BaseException as error:
            raise Err(_to_service_error(error)) from None

    def consume_entry(self, entry: consumer.Entry) -> None:
        try:
            _agent().consume(Entry(entry.id, entry.xml))
        except BaseException as error:
            raise Err(_to_entry_error(error)) from None

    def consume_deleted_entry(self, entry: consumer.Entry) -> None:
        try:
            _agent().consume_deleted(Entry(entry.id, entry.xml))
        except BaseException as error:
            raise Err(_to_entry_error(error)) from None

    def stop_service(self) -> None:
        global _running_agent
        try:
            _agent().stop()
        except BaseException as error:
            raise Err(_to_service_error(error)) from None
        _running_agent = None


def _agent() -> Agent:
    if _running_agent is None:
        raise IllegalStateError("illegal-state", "it is not running")
    return _running_agent


def _to_service_error(error: BaseException) -> consumer.ServiceError:
    if isinstance(error, IllegalStateError):
        return consumer.ServiceError_IllegalState(to_fault(error))
    if isinstance(error, UserError):
        return consumer.ServiceError_IllegalArgument(to_fault(error))
    return consumer.ServiceError_Other(to_fault(error))


def _to_entry_error(error: BaseException) -> consumer.EntryError:
    if isinstance(error, UserError):
        return consumer.EntryError_Permanent(to_fault(error))
    if isinstance(error, TemporaryError):
        return consumer.EntryError_Temporary(to_temporary_fault(error))
    return consumer.EntryError_Other(to_fault(error))
