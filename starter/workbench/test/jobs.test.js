import assert from "node:assert/strict";
import { test } from "node:test";
import { DEVICES, begin, csv, loseAnswer, sees, sql } from "./harness.js";

for (const device of DEVICES) {
  test(`a job starts once, shows each step once, and is seen to restart (${device.name})`, async (context) => {
    const { page, t, button, choose, reaches, inspect, tenant } = await begin(context, device);
    await choose("Year end");
    await page.getByRole("textbox", { name: "tenant" }).fill(tenant.name);
    await loseAnswer(page);
    await button(t.start).click();
    await page.getByRole("alert").waitFor();
    await button(t.start).click();
    await reaches("failed");
    await sees(() => page.locator(".steps").getByText(t.stepNotReached).count(), 1);
    const jobs = await tenant.api("?is_job=true");
    assert.equal(jobs.length, 1);

    sql(`INSERT INTO ready VALUES ('${tenant.name}')`);
    await tenant.api(`/${jobs[0].id}/restart`, { method: "POST" });
    await reaches("succeeded");
    await sees(() => page.locator(".steps > li > .entry .succeeded").count(), 3);
    assert.equal(await page.locator(".steps > li").count(), 3);
    await page.locator(".tries").getByText(t.tryNumber("1")).waitFor();
    await inspect("job-restarted");

    await page.locator(".steps .entry", { hasText: "Close the books" }).click();
    await page.locator(".rows .location").waitFor();
    await inspect("statement");
  });
}

test("a job that runs once says that nothing new ran, and an export whose file has expired runs again", async (context) => {
  const { page, t, button, choose, reaches, download, inspect, tenant } = await begin(context);
  async function start(title) {
    await button(t.newTask).click();
    await choose(title);
    await page.getByRole("textbox", { name: "tenant" }).fill(tenant.name);
    await button(t.start).click();
    await reaches("succeeded");
  }
  for (const title of ["Opening stock", "Certificate"]) {
    await start(title);
    assert.equal(await page.getByText(t.nothingNew).count(), 0);
    await start(title);
    await page.getByText(t.nothingNew).waitFor();
  }
  await inspect("nothing-new");

  const [{ id }] = await tenant.api("?kind=certificate");
  sql(`UPDATE waybill.sys_task SET finished_at = now() - interval '1 year' WHERE id = ${id}`);
  await page.getByText(t.resultExpired).waitFor();
  await start("Certificate");
  assert.match((await download(t.download)).name, /xlsx$/);
  assert.equal(await page.getByText(t.nothingNew).count(), 0);
});

test("a job's question is answered, its failure is explained, and its file loads once though it is sent again", async (context) => {
  const { page, t, button, choose, upload, reaches, undo, inspect, tenant } = await begin(context);
  const file = csv("day.csv", "Note,Day", "one,03/04/2024", "two,05/06/2024");
  async function answer() {
    await page.locator(".question").getByText("03/04/2024", { exact: true }).waitFor();
    await inspect("job-question");
    await page.getByRole("button", { name: t.choices.dmy }).click();
  }
  await choose("Shift end");
  await page.getByRole("textbox", { name: "tenant" }).fill(tenant.name);
  await upload(file, t.importFile);
  await answer();
  await page.getByText(t.stepFailed("Close the books", true)).waitFor();
  await sees(() => page.locator(".pairs dd").allTextContents(), [tenant.name]);
  await inspect("job-failed");

  sql(`INSERT INTO ready VALUES ('${tenant.name}')`);
  await button(t.uploadAgain).click();
  await page.locator("input[type=file]").setInputFiles(file);
  await button(t.importFile).click();
  await answer();
  await reaches("succeeded");
  assert.deepEqual(sql(`SELECT note, day FROM journal WHERE tenant = '${tenant.name}' ORDER BY day`), [
    "one|2024-04-03",
    "two|2024-06-05",
  ]);
  await undo();
  assert.deepEqual(sql(`SELECT note FROM journal WHERE tenant = '${tenant.name}'`), []);
});
