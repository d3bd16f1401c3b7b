"""Sends a customer's file to Waybill, as an application would: python upload.py USER TENANT FILE"""

import os
import sys

import waybill

user, tenant, file = sys.argv[1:]
token = waybill.token(user, roles=["customer"], scope={"tenant_id": tenant})

with waybill.Client(os.environ["WAYBILL_URL"], token) as client:
    task = client.wait(client.submit("contacts", file))
    print(f"{task.status}: {task.succeeded} imported, {task.failed} failed")
    for row in client.failed_rows(task):
        print(f"row {row.item_no}: {row.message}")
