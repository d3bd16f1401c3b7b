// Sends a customer's file to Waybill, as an application would: npx tsx upload.mts USER TENANT FILE

import { openAsBlob } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { SignJWT } from "jose";

type Task = { id: number; status: string; succeeded: number; failed: number; finished_at: string | null };
type Details = { details: { source_location: string; message: string }[] };

const [user, tenant, file] = process.argv.slice(2);
const token = await new SignJWT({ sub: user, roles: ["customer"], scope: { tenant_id: tenant } })
  .setProtectedHeader({ alg: "HS256" })
  .setExpirationTime("10m")
  .sign(new TextEncoder().encode(process.env.WAYBILL_JWT_SECRET));

async function api<T>(path: string, init: RequestInit = {}): Promise<T> {
  const url = `${process.env.WAYBILL_URL}/api-backend/system/batchJob${path}`;
  const answer = await fetch(url, { ...init, headers: { authorization: `Bearer ${token}` } });
  if (!answer.ok) throw new Error(await answer.text());
  return (await answer.json()) as T;
}

const body = new FormData();
body.append("kind", "contacts");
body.append("file", await openAsBlob(file), file);
let task = await api<Task>("", { method: "POST", body });
while (task.finished_at === null) {
  await sleep(500);
  task = await api<Task>(`/${task.id}`);
}
console.log(`${task.status}: ${task.succeeded} imported, ${task.failed} failed`);
for (const row of (await api<Details>(`/${task.id}/details?status=failed`)).details) {
  console.log(`${row.source_location}: ${row.message}`);
}
