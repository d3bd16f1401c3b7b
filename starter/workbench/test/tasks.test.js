import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { test } from "node:test";
import { Store } from "../src/store.js";
import { DESK, DEVICES, csv, dev, loseAnswer, newTenant, open, sql, until, waybill } from "./harness.js";

const entries = (page, count) => until(async () => (await page.locator(".recent .entry").count()) === count);
const many = (count, make) => Promise.all(Array.from({ length: count }, make));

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
    [filter("status"), "selectOption", "partial_failed", 1],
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

for (const device of DEVICES) {
  test(`a job starts once, shows each step once, and is seen to restart (${device.name})`, async (context) => {
    const tenant = newTenant();
    const { page, t, button, reaches, inspect } = await open(context, device, tenant.url);
    await page.getByRole("radiogroup").getByText("Year end").click();
    await page.getByRole("textbox", { name: "tenant" }).fill(tenant.name);
    await loseAnswer(page);
    await button(t.start).click();
    await page.getByRole("alert").waitFor();
    await button(t.start).click();
    await reaches("failed");
    await until(async () => (await page.locator(".steps").getByText(t.stepNotReached).count()) === 1);
    const jobs = await tenant.api("?is_job=true");
    assert.equal(jobs.length, 1);

    sql(`INSERT INTO ready VALUES ('${tenant.name}')`);
    await tenant.api(`/${jobs[0].id}/restart`, { method: "POST" });
    await reaches("succeeded");
    await until(async () => (await page.locator(".steps > li > .entry .succeeded").count()) === 3);
    assert.equal(await page.locator(".steps > li").count(), 3);
    await page.locator(".tries").getByText(t.tryNumber("1")).waitFor();
    await inspect("job-restarted");

    await page.locator(".steps .entry", { hasText: "Close the books" }).click();
    await page.locator(".rows .location").waitFor();
    await inspect("statement");
  });
}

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

test("a task that stalls says what it waits for, and shows no pace", async (context) => {
  const tenant = newTenant();
  const { page, t, button, upload, inspect } = await open(context, DESK, tenant.url);
  await page.getByRole("switch", { name: t.confirm }).uncheck();
  await page.getByText(t.moreOptions).click();
  await page.getByLabel(t.fields.rate).fill("50");
  await upload(csv("slow.csv", "sku", ...Array.from({ length: 10_000 }, (_, n) => `S-${n}`)), t.importFile);
  const pace = page.locator(".pace").getByText(t.left("|").split("|")[0]);
  await pace.waitFor();
  const locker = spawn("psql", [dev.database_url, "-Xq"]);
  context.after(() => locker.kill());
  locker.stdin.write("BEGIN; LOCK goods IN EXCLUSIVE MODE;\n");
  await page.locator(".callout", { hasText: t.waiting }).getByText(/lock/).waitFor();
  assert.equal(await pace.count(), 0);
  await inspect("stalled");
  locker.stdin.end();
  await once(locker, "exit");
  await pace.waitFor();
  await button(t.actions.cancel).click();
  await page.getByRole("dialog").getByRole("button", { name: t.actions.cancel }).click();
  await page.getByText(t.cancelled).waitFor();
});

test("a reader sees everyone's tasks of their scope, and is offered nothing to change", async (context) => {
  const tenant = newTenant();
  const id = await tenant.run("goods", csv("theirs.csv", "SKU,Name,Quantity", "R-1,Tape,many"));
  const roles = ["--role", "support", "--role", "tenant", "--scope", `tenant=${tenant.name}`];
  const token = waybill("user", "add", `support-${id}`, ...roles);
  const { page, t, button, reaches, inspect } = await open(context, DESK, `${dev.url}/#token=${token}`);
  await page.getByText(t.noTasks).waitFor();
  await page.getByRole("switch", { name: t.everyones }).check();
  await page.locator(".entry", { hasText: tenant.name }).click();
  await reaches("failed");
  await button(t.downloadFailed).waitFor();
  for (const label of [t.actions.retry, t.uploadAgain]) assert.equal(await button(label).count(), 0);
  await inspect("reader");
});
