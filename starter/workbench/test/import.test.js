import assert from "node:assert/strict";
import { test } from "node:test";
import { DESK, DEVICES, HEADER, csv, dev, open, sees, stored } from "./harness.js";

for (const device of DEVICES) {
  test(`a clerk previews, confirms, downloads the errors, sends them again and undoes it (${device.name})`, async (context) => {
    const { page, t, button, upload, reaches, skipPreview, figures, download, inspect } = await open(context, device);
    const order = `FLOW-${device.name}`;
    const before = stored("SO-10001");
    assert.equal((await download(t.blankWorkbook)).name, "customer_orders.xlsx");
    await inspect("start");

    const good = [
      `${order}-1,Example Hardware,Tape,3,1.99,2024-04-01`,
      "SO-10001,Renamed Ltd,Pallet wrap,7,18.50,2024-01-01",
    ];
    await upload(csv("四月 orders.csv", HEADER, ...good, `${order}-2,Sample Foods,Tape,twelve,1.99,2024-04-02`));
    await reaches("confirmation");
    await page.getByRole("button", { name: /^Quantity/ }).click();
    await sees(figures, ["1", "1", "0", "1"]);
    await sees(() => page.locator("ins").allTextContents(), ["Renamed Ltd", "7"]);
    assert.match(
      await page.locator(".faulty bdi").getAttribute("title"),
      device.locale === DESK.locale ? /twelve.*number/ : /twelve.*数/,
    );
    assert.deepEqual(stored(order), []);
    await inspect("preview");

    await button(t.actions.confirm).click();
    await reaches("partial_failed");
    await sees(figures, ["3", "2", "1"]);
    assert.match(stored("SO-10001")[0], /Renamed Ltd/);
    const workflow = await page.getByRole("link", { name: t.temporal }).getAttribute("href");
    assert.ok(workflow?.startsWith(`${dev.waybill_temporal_ui}/namespaces/default/workflows/`));
    await inspect("partly-failed");
    const errors = await download(t.downloadFailed);
    assert.match(errors.name, /^四月 orders.*\.xlsx$/);

    // The workbook of errors is itself a file that can be imported: unfixed, its one row fails again.
    await button(t.uploadAgain).click();
    await upload(errors);
    await page.getByRole("heading", { name: errors.name }).waitFor();
    await reaches("partial_failed");
    await sees(figures, ["3", "2", "1"]);

    await button(t.newTask).click();
    await skipPreview();
    await upload(csv("fixed.csv", HEADER, `${order}-2,Sample Foods,Tape,12,1.99,2024-04-02`), t.importFile);
    await reaches("succeeded");
    assert.equal(stored(order).length, 2);
    await inspect("succeeded");

    await page.locator(".entry", { hasText: errors.name }).click();
    await button(t.actions.undo).click();
    await inspect("undo-question");
    await page.getByRole("dialog").getByRole("button", { name: t.actions.undo }).click();
    await page.getByText(t.takenBack("2")).waitFor();
    await inspect("undone");
    assert.deepEqual(stored(order), [`${order}-2,Sample Foods,Tape,12,1.99,2024-04-02`]);
    assert.deepEqual(stored("SO-10001"), before);

    await page.locator(".entry", { hasText: errors.name }).click();
    await reaches("undone");
    assert.equal(await button(t.actions.retry).count(), 0);
    await inspect("undone-import");
    await page.getByRole("button", { name: t.openTask("#") }).click();
    await page.getByRole("button", { name: t.linked.undo }).waitFor();
  });

  test(`a running task shows its pace, and can be paused, paged through and cancelled (${device.name})`, async (context) => {
    const { page, t, button, upload, reaches, skipPreview, inspect, doubleClick } = await open(context, device);
    const line = (/** @type {number} */ n) =>
      `SLOW-${device.name}-${n},Example Hardware,Tape,${n < 45 ? -1 : 1},1.99,2024-04-01`;
    await skipPreview();
    await page.getByText(t.moreOptions).click();
    await page.getByLabel(t.fields.rate).fill("100");
    await upload(csv("year.csv", HEADER, ...Array.from({ length: 20_000 }, (_, n) => line(n))), t.importFile);
    await page.locator(".pace").getByText(t.left("|").split("|")[0]).waitFor();

    await page.getByLabel(t.page, { exact: true }).selectText();
    await page.keyboard.type("3\n");
    await page.getByText(t.doneOf("41–45", "45")).waitFor();
    await sees(() => page.locator(".rows .number").allTextContents(), ["42", "43", "44", "45", "46"]);
    await inspect("running");

    await doubleClick(button(t.actions.pause), button(t.actions.resume));
    await reaches("paused");
    await page.reload();
    await reaches("paused");
    await page.locator(".rows").getByRole("button", { name: t.filters.written }).click();
    await page.locator(".rows").getByText(t.outcomes.inserted).first().waitFor();
    await inspect("paused");
    await button(t.actions.resume).click();
    await reaches("running");
    await button(t.actions.cancel).click();
    await page.getByRole("dialog").getByRole("button", { name: t.actions.cancel }).click();
    await reaches("cancelled");
    await button(t.actions.restart).waitFor();
  });
}
