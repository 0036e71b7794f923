"""A Temporal workflow that has a sandboxed pipeline read the CSV on standard input. See docs/scaling.md."""

import asyncio
import os
import sys
import uuid
from datetime import timedelta

from temporalio import workflow
from temporalio.client import Client
from temporalio.exceptions import ActivityError, ApplicationError
from temporalio.worker import Worker


@workflow.defn
class PaidOrders:
    @workflow.run
    async def run(self, csv: str, sluicegate_queue: str) -> str:
        try:
            answer = await workflow.execute_activity(
                "sluicegate.call",
                {"workflow": "orders", "input": csv, "variables": {"status": "paid"}},
                task_queue=sluicegate_queue,
                start_to_close_timeout=timedelta(minutes=5),
                heartbeat_timeout=timedelta(seconds=10),
            )
        except ActivityError as error:
            # Temporal has retried temporary errors already. A user error is the data's fault.
            if isinstance(error.cause, ApplicationError) and error.cause.details[0]["kind"] == "user":
                return f"refused ({error.cause.type}): {error.cause.message}"
            raise
        return f"{len(answer['output'].splitlines())} orders are paid"


async def main() -> None:
    client = await Client.connect(os.environ.get("TEMPORAL_ADDRESS", "localhost:7233"))
    arguments = [sys.stdin.read(), os.environ.get("TEMPORAL_TASK_QUEUE", "sluicegate")]
    async with Worker(client, task_queue="orders", workflows=[PaidOrders]):
        print(await client.execute_workflow(PaidOrders.run, args=arguments, id=str(uuid.uuid4()), task_queue="orders"))


if __name__ == "__main__":
    asyncio.run(main())
