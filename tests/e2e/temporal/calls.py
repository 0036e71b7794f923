"""Makes each call that standard input lists from a workflow, and prints what came of them."""

import asyncio
import json
import os
import sys
import uuid
from datetime import timedelta

from temporalio import workflow
from temporalio.client import Client
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError
from temporalio.worker import Worker


@workflow.defn(sandboxed=False)
class Call:
    @workflow.run
    async def run(self, argument):
        try:
            answer = await workflow.execute_activity(
                "sluicegate.call",
                argument,
                task_queue=os.environ["TEMPORAL_TASK_QUEUE"],
                start_to_close_timeout=timedelta(minutes=5),
                retry_policy=RetryPolicy(maximum_attempts=2),
            )
        except ActivityError as error:
            return [error.cause.details[0]["kind"], error.cause.type, error.retry_state.name]
        return answer["output_base64"]


async def main():
    client, queue = await Client.connect(os.environ["TEMPORAL_ADDRESS"]), str(uuid.uuid4())
    async with Worker(client, task_queue=queue, workflows=[Call]):
        calls = [
            client.execute_workflow(Call.run, call, id=str(uuid.uuid4()), task_queue=queue)
            for call in json.load(sys.stdin)
        ]
        print(json.dumps(await asyncio.gather(*calls)))


asyncio.run(main())
