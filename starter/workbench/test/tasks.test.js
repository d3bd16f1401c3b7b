import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { test } from "node:test";
import { Store } from "../src/store.js";
import { DESK, PHONE, begin, csv, dev, newTenant, open, sees, sql, until } from "./harness.js";

const entries = (page, count) => sees(() => page.locator(".recent .entry").count(), count);
const many = (count, make) => Promise.all(Array.from({ length: count }, make));

/** Keeps all writes from a table, until the function that it returns is called. */
async function lock(context, table) {
  const locker = spawn("psql", [dev.database_url, "-XAtq"]);
  context.after(() => locker.kill());
  locker.stdin.write(`BEGIN; LOCK ${table} IN EXCLUSIVE MODE; SELECT 1;\n`);
  await once(locker.stdout, "data");
  return () => Promise.all([once(locker, "exit"), locker.stdin.end()]);
}

test("the list is filtered on the server, and misses no task that was made meanwhile", async (context) => {
  const tenant = newTenant();
  await tenant.run("goods", csv("March list.csv", "sku,quantity", "A,1", "B,x"));
  const { page, t, button, inspect } = await open(context, DESK, tenant.url);
  await entries(page, 1);
  await page.route("**/batchJob**", (route) => route.abort());
  for (const count of [12, 12]) await many(count, () => tenant.run("stocktaking"));
  await page.unrouteAll();
  await entries(page, 25);

  await page.reload();
  await entries(page, 20);
  await button(t.listing.imports).click();
  await entries(page, 1);
  await button(t.listing.jobs).click();
  await page.getByText(t.noMatches).waitFor();
  await button(t.listing.all).click();
  await button(t.showOlder).click();
  await entries(page, 25);

  await page.getByText(t.moreFilters, { exact: true }).click();
  const filter = (name) => page.locator(".filters").getByLabel(t.filterNames[name], { exact: name === "to" });
  for (const [control, set, value, count] of [
    [page.getByRole("searchbox"), "fill", "march", 1],
    [filter("kind"), "selectOption", "goods", 1],
    [filter("to"), "fill", "2020-01-01", 0],
    [filter("from"), "fill", "2999-01-01", 0],
  ]) {
    await control[set](value);
    await entries(page, count);
    if (value === "goods") await inspect("filters");
    await control[set]("");
    await entries(page, 20);
  }
});

test("a search finds a kind's title, a result's name, a number and any letter, and statuses add up", async (context) => {
  const tenant = newTenant();
  const id = await tenant.run("goods", csv("MÄRZ.csv", "sku,quantity", "A,1", "B,x"));
  await tenant.run("notes", csv("empty.csv", "note", "one"));
  await tenant.run("goods", csv("bad.csv", "sku,quantity", "C,x"));
  const { result_name } = await tenant.api(`/${await tenant.run("stocktaking")}`);
  const { page, t } = await begin(context, DESK, tenant);
  const shows = (...names) => sees(() => page.locator(".recent .entry .name").allTextContents(), names);
  for (const [text, name] of [
    ["Notes", "empty.csv"],
    ["märz", "MÄRZ.csv"],
    [result_name, "Stocktaking"],
    [`#${id}`, "MÄRZ.csv"],
  ]) {
    await page.getByRole("searchbox").selectText();
    await page.keyboard.type(text);
    await shows(name);
  }
  await page.getByRole("searchbox").fill("");
  await page.getByText(t.moreFilters, { exact: true }).click();
  await page.getByRole("checkbox", { name: t.status.failed, exact: true }).check();
  await shows("bad.csv", "MÄRZ.csv");
  await page.getByRole("checkbox", { name: t.status.succeeded }).check();
  await entries(page, 4);
});

test("a poll that crosses a change of the list reads what the change asked for", async () => {
  const tenant = newTenant();
  for (const count of [11, 11]) await many(count, () => tenant.run("stocktaking"));
  const { listing } = new Store({ get: tenant.api }, { changed() {} });
  const crossed = (change) => Promise.all([change, listing.refresh()]);
  await listing.narrow(() => (listing.sort = "jobs"));
  await crossed(listing.narrow(() => (listing.sort = "all")));
  assert.equal(listing.ids.length, 20);
  await crossed(listing.showOlder());
  assert.equal(listing.ids.length, 22);
});

test("a task whose files have expired says so", async (context) => {
  const tenant = newTenant();
  const ids = [
    await tenant.run("goods", csv("old.csv", "sku,quantity", "A,1", "B,x")),
    await tenant.run("stocktaking"),
  ];
  sql(`UPDATE waybill.sys_task SET finished_at = now() - interval '1 year' WHERE id IN (${ids})`);
  await until(
    () =>
      sql(`SELECT id FROM waybill.sys_task WHERE id IN (${ids}) AND input_gone AND result_name IS NULL`).length === 2,
  );
  const { page, t, inspect } = await open(context, DESK, tenant.url);
  await page.locator(".entry", { hasText: "old.csv" }).click();
  await page.getByText(t.expiredHint).waitFor();
  await page.locator(".rows .reason").waitFor();
  await inspect("expired");
  await page.locator(".entry", { hasText: "Stocktaking" }).click();
  await page.getByText(`${t.rowCount("1")} · ${t.resultExpired}`).waitFor();
  await inspect("expired-export");
});

test("Stop cancels a file that has been sent whole", async (context) => {
  const { page, t, button, upload, reaches, skipPreview, tenant } = await begin(context);
  const unlock = await lock(context, "waybill.sys_task");
  await skipPreview();
  await page.getByText(t.moreOptions).click();
  await page.getByLabel(t.fields.rate).fill("1");
  await upload(csv("sent.csv", "sku", ...Array.from({ length: 1000 }, (_, n) => `S-${n}`)), t.importFile);
  await page.getByText(`${t.sending} · 100%`).waitFor();
  await button(t.stop).click();
  await page.getByText(t.stopping).waitFor();
  await unlock();
  await reaches("cancelled");
  assert.ok(tenant.goods("sku").length < 1000);
});

for (const device of [DESK, PHONE]) {
  test(`a refusal is in plain words of the page's language, and offers no restart (${device.name})`, async (context) => {
    const { page, t, button, upload, reaches, inspect } = await begin(context, device);
    const isChinese = device === PHONE;
    async function says(words) {
      const said = await page.getByRole("alert").filter({ hasText: words }).innerText();
      assert.equal(/\p{Script=Han}/u.test(said), isChinese, said);
      assert.doesNotMatch(said, isChinese ? /[a-z]{3,} [a-z]{3,}/ : /--|`|_/);
    }
    await page.locator("input[type=file]").setInputFiles(csv("nothing.csv"));
    await says(t.emptyFile);
    await page.getByText(t.moreOptions).click();
    await page.getByLabel(t.fields.rate).fill("fast");
    await upload(csv("list.csv", "SKU", "A"));
    await says(t.fieldHints.rate);
    await page.getByLabel(t.fields.rate).fill("");
    await page.getByLabel(t.fields.time_zone).fill("Nowhere");
    await button(t.checkFile).click();
    await says("Nowhere");
    await page.getByLabel(t.fields.time_zone).fill("");
    await upload(csv("scan.csv", "%PDF-1.7", "1 0 obj"));
    await reaches("failed");
    await says("PDF");
    assert.equal(await button(t.actions.restart).count(), 0);
    await inspect("refused-file");
  });
}

test("a task that stalls says what it waits for, and shows no pace", async (context) => {
  const { page, t, button, upload, skipPreview, inspect } = await begin(context);
  await skipPreview();
  await page.getByText(t.moreOptions).click();
  await page.getByLabel(t.fields.rate).fill("50");
  await upload(csv("slow.csv", "sku", ...Array.from({ length: 10_000 }, (_, n) => `S-${n}`)), t.importFile);
  const pace = page.locator(".pace").getByText(t.left("|").split("|")[0]);
  await pace.waitFor();
  const unlock = await lock(context, "goods");
  await page.locator(".callout", { hasText: t.waiting }).getByText(/lock/).waitFor();
  assert.equal(await pace.count(), 0);
  await inspect("stalled");
  await unlock();
  await pace.waitFor();
  await button(t.actions.cancel).click();
  await page.getByRole("dialog").getByRole("button", { name: t.actions.cancel }).click();
  await page.getByText(t.cancelled).waitFor();
});

test("a reader sees everyone's tasks of their scope, and is offered nothing to change", async (context) => {
  const tenant = newTenant();
  await tenant.run("goods", csv("theirs.csv", "SKU,Name,Quantity", "R-1,Tape,many"));
  const { page, t, button, reaches, inspect } = await open(context, DESK, `${dev.url}/#token=${tenant.newReader()}`);
  await page.getByText(t.noTasks).waitFor();
  await page.getByRole("switch", { name: t.everyones }).check();
  await page.locator(".entry", { hasText: tenant.name }).click();
  await reaches("failed");
  await button(t.downloadFailed).waitFor();
  for (const label of [t.actions.retry, t.uploadAgain]) assert.equal(await button(label).count(), 0);
  await inspect("reader");
});
