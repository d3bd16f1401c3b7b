// Sends a customer's file to Waybill, as an application would: npx tsx upload.mts USER TENANT FILE

import { openAsBlob } from "node:fs";
import { Client, token } from "waybill-pg";

const [user, tenant, path] = process.argv.slice(2);
const signed = token(user, { roles: ["customer"], scope: { tenant_id: tenant } });
const client = new Client(String(process.env.WAYBILL_URL), signed);

const task = await client.wait(await client.submit("contacts", new File([await openAsBlob(path)], path)));
console.log(`${task.status}: ${task.succeeded} imported, ${task.failed} failed`);
for await (const row of client.failedRows(task)) console.log(`row ${row.item_no}: ${row.message}`);
