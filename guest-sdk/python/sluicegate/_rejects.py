"""Setting bad records aside."""

from ._output import Output
from ._place import Place


class Rejects:
    """An optional output for bad records. Unless it is connected, the first one fails the activity."""

    def __init__(self, output: Output[object] | None) -> None:
        self.limit = 1000
        """How many it takes before the activity fails."""
        self._count = 0
        self._output = output
        if output is not None:
            output._takes_markers = False

    def add(self, record: object, error: object, place: Place) -> None:
        """Sets a record aside, with what is wrong with it and where it came from."""
        self._count += 1
        if self._output is None or self._output.closed:
            raise place.error("bad-record", str(error))
        if self._count > self.limit:
            raise place.error("too-many-rejects", f"{error}; that is more than {self.limit} bad records")
        self._output.write({"record": record, "error": str(error), "source": place.source, "line": place.line})
