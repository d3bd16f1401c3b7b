// Runs beside the installed package, with WAYBILL_URL naming the server of ../../python/tests.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHmac } from "node:crypto";
import { test } from "node:test";
import { Client, hook, Reject, Retry, Skip, token, writer } from "waybill-pg";

const client = (options) => new Client(process.env.WAYBILL_URL, () => token("dee", options));

const request = (...rows) =>
  JSON.stringify({
    ...{ task: 7, kind: "k", owner: "ann", scope: {} },
    rows: rows.map((values, place) => ({ item_no: place + 2, key: `k${place + 2}`, values })),
  });

function post(endpoint, body, { age = 0, signed = body } = {}) {
  const at = Math.floor(Date.now() / 1000) - age;
  const digest = createHmac("sha256", process.env.WAYBILL_WEBHOOK_SECRET).update(`${at}.${signed}`).digest("hex");
  const headers = { "Waybill-Signature": `t=${at},v1=${digest}` };
  return endpoint.fetch(new Request("http://127.0.0.1/", { method: "POST", body, headers }));
}

const answers = async (endpoint, ...rows) => (await (await post(endpoint, request(...rows))).json()).rows;

test("an import is previewed, confirmed, fixed and undone", async () => {
  const clerk = client({ roles: ["clerk"], scope: { tenant: 9 } });
  const [file, seen] = [new File(["Code,units\nA,1\nB,x\n"], "stock.csv"), []];
  const submitted = await clerk.submit("stock", file, { confirm: true, headers: { Code: "sku" }, max_errors: 5 });
  const held = await clerk.wait(submitted, { onProgress: (task) => seen.push(task) });
  assert.deepEqual([held.preview.insert, seen.at(-1)], [1, held]);
  const task = await clerk.wait(await clerk.confirm(held));
  const rows = [];
  for await (const row of clerk.failedRows(task)) rows.push(row.cells);
  assert.deepEqual(rows, [{ Code: "B", units: "x" }]);
  assert.match(await (await clerk.download(task, { csv: true })).text(), /expected a whole number/);

  const retry = await clerk.wait(await clerk.retry(task, { edits: [{ item_no: 3, header: "units", value: "2" }] }));
  assert.equal(retry.preview.insert, 1);
  assert.equal((await clerk.wait(await clerk.cancel(retry))).status, "cancelled");
  assert.equal((await clerk.wait(await clerk.undo(task))).succeeded, 1);
  await assert.rejects(client().submit("stock", file), { name: "Refused", status: 403, code: "forbidden" });
  await assert.rejects(clerk.wait(task, { signal: AbortSignal.abort() }), { name: "AbortError" });
});

test("a hook changes, fails and skips rows, and a mistake lets none pass", async (t) => {
  const logged = t.mock.method(console, "error", () => {});
  const check = hook(async (row, { owner }) => {
    if (row.n === 1) throw new Reject({ n: ["low", "odd"] });
    if (row.n === 2) throw new Skip();
    return [{ by: owner, big: 2n ** 40n }, false, { n: NaN }, { n: new Date("never") }][row.n - 3];
  });
  const [rejected, skipped, changed, ...mistakes] = await answers(check, ...[1, 2, 3, 4, 5, 6].map((n) => ({ n })));
  assert.deepEqual(rejected.problems.at(-1), { field: "n", message: "odd" });
  assert.deepEqual([skipped.skip, changed.values], [true, { n: 3, by: "ann", big: 2 ** 40 }]);
  assert.deepEqual([mistakes.map((row) => row.problems.length), logged.mock.callCount()], [[1, 1, 1], 3]);
});

test("a whole number of any size comes back from a hook with all its digits", async () => {
  const check = hook(({ meta }) => ({ meta: { ...meta, next: meta.id + 1n }, big: 2n ** 60n + 1n }));
  const meta = `"id":12345678901234567891,"text":"\\"12345678901234567891","ratio":0.1234567890123456`;
  const answer = await post(check, request({ meta: "?" }).replace('"?"', `{${meta}}`));
  const values = `{"meta":{${meta},"next":12345678901234567892},"big":1152921504606846977}`;
  assert.equal(await answer.text(), `{"rows":[{"item_no":2,"values":${values}}]}`);
});

test("a writer names its result or asks for a wait, and takes only fresh signatures", async () => {
  const save = writer((row, { key }) => (row.busy ? Promise.reject(new Retry(5)) : { resultId: key }));
  assert.deepEqual(await answers(save, {}), [{ item_no: 2, result_id: "k2" }]);
  const busy = await post(save, request({ busy: true }));
  assert.deepEqual([busy.status, busy.headers.get("Retry-After")], [503, "5"]);
  for (const wrong of [{ age: 400 }, { signed: "" }]) assert.equal((await post(save, request({}), wrong)).status, 401);
});

test("what a command logs is no answer", () => {
  const code = `import { writer } from "waybill-pg"; await writer(() => console.log("saved")).serve();`;
  const input = `${request({ n: "\u2028" + "é".repeat(200_000) })}\n${request({})}\n`;
  const printed = execFileSync(process.execPath, ["--input-type=module", "--eval", code], { input, stdio: "pipe" });
  assert.equal(String(printed), `{"rows":[{"item_no":2}]}\n`.repeat(2));
});
