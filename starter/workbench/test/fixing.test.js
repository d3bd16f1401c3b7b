import assert from "node:assert/strict";
import { test } from "node:test";
import { DEVICES, begin, csv, sees, sql, until } from "./harness.js";

const FILE = csv(
  "stock.csv",
  "SKU,Quantity,Grade,Name",
  "A-1,1,new,Pallet wrap",
  "A-2,two,new,Packing tape",
  "A-3,3,mint,Box cutter",
  "A-4,n/a,used,Label roll",
  "A-5,n/a,used,Hand truck",
  "A-6,?,new,Strapping",
);

/** Puts text on the clipboard as a user would, by copying it from a field. */
async function copy(page, text) {
  await page.evaluate((text) => {
    const field = Object.assign(document.body.appendChild(document.createElement("textarea")), { value: text });
    field.focus();
    field.select();
    field.onblur = () => field.remove();
  }, text);
  await page.keyboard.press("Control+c");
}

for (const device of DEVICES) {
  test(`rows are fixed at the preview, and that survives a reload (${device.name})`, async (context) => {
    const { page, t, button, upload, reaches, revise, confirm, figures, cell, inspect, kept, tenant } = await begin(
      context,
      device,
    );
    await upload(FILE);
    await reaches("confirmation");
    await cell(3, "Quantity").click();
    await sees(() => page.locator(".causes .pill").allTextContents(), ["5", "4", "1"]);
    assert.match(await page.locator(".why.reason").innerText(), /two/);
    await inspect("fix");

    await page.keyboard.type("2\n");
    await page.keyboard.press("ArrowRight");
    await page.keyboard.type("used\n");
    await cell(5, "Quantity").click();
    await button(t.replaceValue).click();
    await page.keyboard.type("0");
    await inspect("replace");
    await button(t.replaceCount("2")).click();
    await cell(7).getByRole("checkbox").click();
    const changes = page.getByText(`${t.cellsChanged("4")} · ${t.rowsLeftOut("1")}`);
    await changes.waitFor();
    await kept();

    await page.reload();
    await changes.waitFor();
    await cell(6, "Quantity").getByText("0", { exact: true }).waitFor();
    assert.equal(await button(t.actions.confirm).count(), 0);
    await inspect("fixed");
    await revise(t.checkAgain, "confirmation");
    await sees(figures, ["5", "0", "0", "1", "0"]);
    await confirm();
    await page.locator(".rows").getByRole("button", { name: t.filters.filtered }).click();
    await page.locator(".rows tr", { hasText: "A-6" }).getByText(t.outcomes.filtered).waitFor();
    assert.deepEqual(tenant.goods("quantity, grade"), ["1|new", "2|new", "3|used", "0|used", "0|used"]);
  });
}

test("a click takes effect at once, though the browser is too busy for its timers", async (context) => {
  const { page, t, upload, revise, skipPreview, cell, tenant } = await begin(context);
  await skipPreview();
  await upload(csv("busy.csv", "SKU,Quantity", "A,one", "B,two"), t.importFile);
  await cell(3, "Quantity").getByText("two").waitFor();
  await page.evaluate(() => {
    const [later, held] = [setTimeout, []];
    window.setTimeout = (act, ms) => (ms ? later(act, ms) : void held.push(act));
    window.runTimers = () => ((window.setTimeout = later), held.forEach((act) => act()));
  });
  await cell(2, "Quantity").click();
  assert.match(await page.locator(".why.reason").innerText(), /one/);
  await page.keyboard.press("ArrowDown");
  await page.evaluate(() => window.runTimers());
  await page.keyboard.type("2\n");
  await revise(t.importFixed, "partial_failed");
  assert.deepEqual(tenant.goods("sku, quantity"), ["B|2"]);
});

test("rows are fixed after the end, by pasting, in two rounds", async (context) => {
  const { page, t, button, upload, revise, confirm, cell, doubleClick, inspect, tenant } = await begin(context);
  await upload(FILE);
  await confirm("partial_failed");
  await page.locator(".causes").getByRole("button", { name: "Quantity" }).click();
  await copy(page, '20\tused\t"Tape, ""wide"""\r\n40\r\nfifty\r\n');
  await cell(3, "Quantity").click();
  await page.keyboard.press("Control+v");
  await page.getByText(t.cellsChanged("5")).waitFor();
  await page.keyboard.press("Delete");
  await page.keyboard.press("Control+z");
  await inspect("fix-after");
  await revise(t.checkAgain, "confirmation");
  await confirm("partial_failed");
  assert.deepEqual(tenant.goods("sku, quantity, name"), [
    "A-1|1|Pallet wrap",
    'A-2|20|Tape, "wide"',
    "A-4|40|Label roll",
  ]);

  await cell(6, "Quantity").getByText("fifty", { exact: true }).waitFor();
  await button(t.omitShown).click();
  await cell(6).click({ position: { x: 90, y: 18 } });
  await page.keyboard.press("Space");
  await doubleClick(cell(6, "Quantity"));
  await page.keyboard.type("50\n");
  await revise(t.checkAgain, "confirmation");
  await confirm();
  assert.deepEqual(tenant.goods("quantity"), ["1", "20", "40", "50"]);
  await page.getByRole("button", { name: t.linked.retry }).click();
  await page.getByText(t.superseded).waitFor();
  await inspect("superseded");
});

test("a file that an error limit of 0 stops loads whole, fixed on the page or in its download", async (context) => {
  const { page, t, button, upload, reaches, revise, skipPreview, download, cell, inspect, tenant } =
    await begin(context);
  await skipPreview();
  await page.getByText(t.moreOptions).click();
  await page.getByLabel(t.fields.max_errors).fill("0");
  await upload(csv("strict.csv", "SKU,Quantity", "A-1,1", "A-2,two"), t.importFile);
  await reaches("failed");
  const rows = await download(t.downloadUnwritten);
  await cell(3, "Quantity").click();
  await inspect("error-limit");
  await page.keyboard.type("2\n");
  await revise(t.importFixed, "succeeded");
  assert.deepEqual(tenant.goods("quantity"), ["1", "2"]);

  await button(t.newTask).click();
  await upload(rows);
  await reaches("confirmation");
  await page.locator(".first-rows").getByText("A-1").waitFor();
});

test("a sensitive value is masked, and its edit is not left in the browser", async (context) => {
  const { page, t, upload, revise, skipPreview, cell, kept, tenant } = await begin(context);
  await skipPreview();
  await upload(csv("pins.csv", "SKU,Pin,Quantity", "A-1,47x11,1", "A-2,4712,x"), t.importFile);
  await cell(2, "Pin").click();
  await page.keyboard.type("4711\n\n\n");
  await cell(3, "Quantity").click();
  await page.keyboard.type("2\n");
  await page.getByText(t.cellsChanged("2")).waitFor();
  await kept();
  await page.reload();
  await page.getByText(t.cellsChanged("2")).waitFor();
  await cell(2, "Pin").getByText("***", { exact: true }).waitFor();
  assert.doesNotMatch(
    await page.evaluate(() =>
      Object.values(localStorage)
        .join()
        .replace(/"at":\d+/, ""),
    ),
    /4711/,
  );
  await revise(t.importFixed, "succeeded");
  assert.deepEqual(tenant.goods("pin"), ["4711", "4712"]);
});

test("50,000 failed rows are fixed at once, with only those in view on the page", async (context) => {
  const { page, t, button, upload, revise, skipPreview, cell, kept, tenant } = await begin(context);
  await skipPreview();
  const lines = Array.from({ length: 50_000 }, (_, n) => `S-${n},n/a`).join("\n");
  await upload(csv("many.csv", "SKU,Quantity", lines), t.importFile);
  await page.locator(".causes").getByText("50,000").first().waitFor();
  await cell(2, "Quantity").click();
  await button(t.replaceValue).click();
  await page.keyboard.type("1\n");
  await cell(2, "Quantity").click();
  await page.keyboard.press("Control+ArrowDown");
  await until(() => cell(50_001, "Quantity").evaluate((cell) => cell.matches(":focus")));
  await page.keyboard.type("2\n");
  await cell(50_001, "Quantity").getByText("2", { exact: true }).waitFor();
  assert.ok((await page.locator(".grid [row-id]").count()) < 100);
  await kept();
  await page.reload();
  await page.getByText(t.cellsChanged("50,000")).waitFor();
  await revise(t.importFixed, "succeeded");
  assert.deepEqual(sql(`SELECT count(*), sum(quantity) FROM goods WHERE tenant = '${tenant.name}'`), ["50000|50001"]);
});

test("a record is fixed in the row at fault, and its preview shows both tables", async (context) => {
  const { page, t, choose, upload, reaches, revise, confirm, figures, cell, inspect, tenant } = await begin(context);
  await choose("Parcels");
  await upload(csv("parcels.csv", "Label,Pieces", "P-1,1", "P-2,2", "P-1,three"));
  await reaches("confirmation");
  await cell(2, "Pieces").click();
  assert.match(await page.locator(".why.reason").innerText(), /see row 4/);
  await cell(4, "Pieces").click();
  await page.keyboard.type("3\n");
  await revise(t.checkAgain, "confirmation");
  await sees(async () => (await figures()).slice(-4), ["3", "0", "0", "0"]);
  await inspect("record");
  await confirm();
  const contents = sql(`SELECT label, pieces FROM parcel_contents WHERE tenant = '${tenant.name}' ORDER BY pieces`);
  assert.deepEqual(contents, ["P-1|1", "P-2|2", "P-1|3"]);
});
