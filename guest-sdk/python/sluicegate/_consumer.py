"""From the contract's `consumer` interface to the author's class."""

from collections.abc import Callable

from componentize_py_types import Err
from wit_world.exports import consumer
from wit_world.imports.manifest import Description

from ._declare import Agent, Entry, declared, wake
from ._errors import IllegalStateError, TemporaryError, UserError, fault, temporary_fault

_agent = declared()
_running: list[Agent] = []


def _instance() -> Agent:
    if not _running:
        raise IllegalStateError("illegal-state", "it is not running")
    return _running[0]


def _start(config: str) -> None:
    if _running:
        raise IllegalStateError("illegal-state", "it is running already")
    wake()
    _running.append(_agent.target(**_agent.configure(config)))


def _service_call(call: Callable[[], None]) -> None:
    try:
        call()
    except IllegalStateError as error:
        raise Err(consumer.ServiceError_IllegalState(fault(error))) from None
    except UserError as error:
        raise Err(consumer.ServiceError_IllegalArgument(fault(error))) from None
    except BaseException as error:
        raise Err(consumer.ServiceError_Other(fault(error))) from None


def _entry_call(call: Callable[[], None]) -> None:
    try:
        call()
    except UserError as error:
        raise Err(consumer.EntryError_Permanent(fault(error))) from None
    except TemporaryError as error:
        raise Err(consumer.EntryError_Temporary(temporary_fault(error))) from None
    except BaseException as error:
        raise Err(consumer.EntryError_Other(fault(error))) from None


class Consumer:
    def describe(self) -> Description:
        return _agent.description

    def start_service(self, config: str) -> None:
        _service_call(lambda: _start(config))

    def consume_entry(self, entry: consumer.Entry) -> None:
        _entry_call(lambda: _instance().consume(Entry(entry.id, entry.xml)))

    def consume_deleted_entry(self, entry: consumer.Entry) -> None:
        _entry_call(lambda: _instance().consume_deleted(Entry(entry.id, entry.xml)))

    def stop_service(self) -> None:
        _service_call(lambda: _instance().stop())
        _running.clear()
