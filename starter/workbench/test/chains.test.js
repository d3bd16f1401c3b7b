// A file with its fixes and corrections is one import.

import assert from "node:assert/strict";
import { test } from "node:test";
import { begin, csv, sees, sql } from "./harness.js";
import { cellsOf } from "./workbook.js";

test("a fixed key overwrites no row of its file, and one undo takes back every fix", async (context) => {
  const { page, t, upload, revise, skipPreview, undo, figures, cell, inspect, tenant } = await begin(context);
  await skipPreview();
  await upload(csv("keys.csv", "SKU,Quantity", "A,1", ",2", "C,x"), t.importFile);
  await cell(3, "SKU").click();
  await page.keyboard.type("A\n");
  await cell(4, "Quantity").click();
  await page.keyboard.type("3\n");
  await revise(t.importFixed, "partial_failed");
  assert.deepEqual(tenant.goods("sku, quantity"), ["A|1", "C|3"]);
  await cell(3, "SKU").click();
  await page.keyboard.type("B\n");
  await revise(t.importFixed, "succeeded");
  await sees(figures, ["3", "3", "0"]);
  await sees(() => page.locator(".recent .entry").count(), 1);
  await undo();
  await page.getByRole("button", { name: t.linked.undo }).click();
  await page.getByRole("button", { name: t.openTask("#") }).click();
  await page.getByRole("button", { name: t.openTask("#") }).click();
  await page.getByText(t.undone).waitFor();
  await inspect("chain-undone");
  assert.deepEqual(tenant.goods("sku"), []);
});

test("a corrected file of rows with no key writes each once, and its first task can no longer be fixed", async (context) => {
  const { page, t, button, choose, upload, reaches, confirm, figures, tenant } = await begin(context);
  await choose("Journal");
  await upload(csv("journal.csv", "Note,Day", "one,2024-01-31", "two,never"));
  await confirm("partial_failed");
  await button(t.uploadAgain).click();
  await upload(csv("journal.csv", "Note,Day", "one,2024-01-31", "two,2024-02-29"));
  await confirm();
  await sees(figures, ["2", "2", "0"]);
  await page.getByRole("button", { name: t.linked.correction }).click();
  await reaches("partial_failed");
  await page.getByText(t.superseded).waitFor();
  assert.equal(await page.locator(".grid").count(), 0);
  assert.deepEqual(sql(`SELECT note FROM journal WHERE tenant = '${tenant.name}' ORDER BY 1`), ["one", "two"]);
});

test("after a cancel the clerk chooses whether the other rows are imported with a fixed one", async (context) => {
  const { page, t, button, upload, reaches, revise, skipPreview, cell, inspect, tenant } = await begin(context);
  await skipPreview();
  await page.getByText(t.moreOptions).click();
  await page.getByLabel(t.fields.rate).fill("2");
  const lines = Array.from({ length: 300 }, (_, n) => `S-${n},1`);
  await upload(csv("slow.csv", "SKU,Quantity", "A,x", ...lines), t.importFile);
  await page.locator(".figure.good").waitFor();
  await button(t.actions.cancel).click();
  await page.getByRole("dialog").getByRole("button", { name: t.actions.cancel }).click();
  await reaches("cancelled");
  const written = tenant.goods("sku");

  await cell(2, "Quantity").click();
  await page.keyboard.type("1\n");
  await page.getByText(t.pendingRows(t.count(300 - written.length))).waitFor();
  await button(t.importFixed).click();
  await page.getByText(t.chooseForPending).waitFor();
  await inspect("pending-choice");
  await page.getByLabel(t.leavePendingOut).check();
  await revise(t.importFixed, "succeeded");
  assert.deepEqual(tenant.goods("sku"), ["A", ...written]);
});

test("a sync always shows its preview, with every row that it would delete", async (context) => {
  const { page, t, button, choose, upload, revise, download, inspect, map, tenant } = await begin(context);
  const old = Array.from({ length: 45 }, (_, n) => `E-${n + 10}`);
  await tenant.run("goods", csv("old.csv", "sku", "A", ...old));
  await choose("Whole catalogue");
  assert.ok(await page.getByRole("switch", { name: t.confirm, checked: true }).isDisabled());
  await upload(csv("all.csv", "sku,Title", "A,Tape"));
  await map("Title", "name");
  await revise(t.checkAgain, "confirmation");
  assert.equal(tenant.goods("sku").length, 46);
  assert.equal(await page.getByRole("link", { name: t.temporal }).count(), 0);

  const listed = [];
  for (const range of ["1–20", "21–40", "41–45"]) {
    await page.getByText(t.doneOf(range, "45")).waitFor();
    listed.push(
      ...(await page.locator(".rows tbody tr", { hasText: t.preview.delete }).locator(".name").allTextContents()),
    );
    await button(t.next).click({ force: true });
  }
  assert.deepEqual(listed.sort(), old);
  await inspect("sync");
  const saved = cellsOf((await download(t.downloadAll)).buffer);
  assert.deepEqual(saved.match(/E-\d+/g).sort(), old);
});
