"""Turns the JSON of `temporal workflow show` into the protobuf that the replay tests read.

It reads standard input and writes standard output, and needs the package `temporalio`.
"""

import re
import sys

from temporalio.api.history.v1 import History
from temporalio.client import WorkflowHistory


def main() -> None:
    # A worker's identity is PID@HOST, which would say on whose machine the history was recorded.
    text = re.sub(r"\d+@[\w.-]+", "worker", sys.stdin.read())
    events = WorkflowHistory.from_json("", text).events
    sys.stdout.buffer.write(History(events=events).SerializeToString())


if __name__ == "__main__":
    main()
