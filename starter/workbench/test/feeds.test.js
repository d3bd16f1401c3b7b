import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { DEVICES, dev, newUser, open, sees, sql, until, waybill } from "./harness.js";

// .ci/web makes the feed's folder, beside the configuration.
const FOLDER = `${process.env.WAYBILL_HOME}/../depot`;

for (const [round, device] of DEVICES.entries()) {
  test(`a feed shows what holds it up, which is fixed or skipped (${device.name})`, async (context) => {
    const names = [1, 2, 3].map((n) => `${round}-${n}.csv`);
    const sku = (n) => `${round}-${n}`;
    ["two", "many", "3"].forEach((count, n) =>
      writeFileSync(`${FOLDER}/${names[n]}`, `SKU,Quantity\n${sku(n)},${count}\n`),
    );
    const token = waybill("user", "add", `depot-${round}`, "--role", "depot", "--scope", "tenant=depot");
    const { page, t, button, cell, revise, inspect } = await open(context, device, `${dev.url}/#token=${token}`);
    const obstacle = (name) => page.locator(".callout.bad", { hasText: name });

    await page.locator(".feeds").getByRole("button", { name: "Depot" }).click();
    await button(t.feed.look).click();
    await obstacle(names[0]).waitFor();
    await sees(() => page.locator(".waiting li").allTextContents(), names.slice(1));
    await inspect("feed");
    await button(t.feed.openFile).click();
    await cell(2, "Quantity").click();
    await page.keyboard.type("2\n");
    await revise(t.importFixed, "succeeded");

    await button(t.feed.backTo("Depot")).click();
    await obstacle(names[1]).getByRole("button", { name: t.feed.skip }).click();
    await page.getByRole("dialog").getByRole("button", { name: t.feed.skip }).click();
    await page.locator(".files tr", { hasText: names[2] }).getByText(t.feed.outcomes.loaded, { exact: true }).waitFor();
    await page.locator(".title").getByText(t.feed.upToDate).waitFor();
    const stored = sql(`SELECT quantity FROM goods WHERE tenant = 'depot' AND sku LIKE '${round}-%' ORDER BY sku`);
    assert.deepEqual(stored, ["2", "3"]);
  });
}

test("a user who has a feed's role and not its scope sees no feed", async (context) => {
  const { page, t } = await open(context, DEVICES[0], `${dev.url}/#token=${newUser("depot").token}`);
  // The feeds may come after the tasks.
  await until(() =>
    page.evaluate(() => performance.getEntriesByType("resource").some(({ name }) => name.includes("/batchJob/feeds"))),
  );
  await page.getByText(t.noTasks).waitFor();
  assert.equal(await page.locator(".feeds").count(), 0);
});
