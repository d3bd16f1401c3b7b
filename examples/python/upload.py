"""Sends a customer's file to Waybill, as an application would: python upload.py USER TENANT FILE"""

import os
import sys
import time
from pathlib import Path

import httpx
import jwt

user, tenant, file = sys.argv[1], sys.argv[2], Path(sys.argv[3])
claims = {"sub": user, "roles": ["customer"], "scope": {"tenant_id": tenant}, "exp": int(time.time()) + 600}
token = jwt.encode(claims, os.environ["WAYBILL_JWT_SECRET"], algorithm="HS256")
api = f"{os.environ['WAYBILL_URL']}/api-backend/system/batchJob"

with httpx.Client(headers={"Authorization": f"Bearer {token}"}) as client, file.open("rb") as content:
    task = client.post(api, data={"kind": "contacts"}, files={"file": (file.name, content)}).raise_for_status().json()
    while task["finished_at"] is None:
        time.sleep(0.5)
        task = client.get(f"{api}/{task['id']}").raise_for_status().json()
    print(f"{task['status']}: {task['succeeded']} imported, {task['failed']} failed")
    for row in client.get(f"{api}/{task['id']}/details?status=failed").raise_for_status().json()["details"]:
        print(f"{row['source_location']}: {row['message']}")
