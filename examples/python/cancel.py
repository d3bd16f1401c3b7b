"""Cancels a task from another service, with nothing but Temporal's own client.

usage: python cancel.py WORKFLOW_ID      (the task's `workflow_id`; needs TEMPORAL_ADDRESS)
"""

import asyncio
import os
import sys

from temporalio.client import Client


async def cancel(workflow_id: str) -> None:
    client = await Client.connect(os.environ["TEMPORAL_ADDRESS"])
    # The payload is optional. It only shows in the workflow's history.
    await client.get_workflow_handle(workflow_id).signal("cancel", {"by": "billing"})


if __name__ == "__main__":
    asyncio.run(cancel(sys.argv[1]))
