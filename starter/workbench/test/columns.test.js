import assert from "node:assert/strict";
import { test } from "node:test";
import { API, DESK, DEVICES, begin, csv, dev, newTenant, open, sees, until } from "./harness.js";
import { workbook } from "./workbook.js";

for (const device of DEVICES) {
  test(`a header that fills no column is mapped, and that is offered again (${device.name})`, async (context) => {
    const { page, t, button, upload, reaches, revise, confirm, inspect, tenant, column, map } = await begin(
      context,
      device,
    );
    await upload(csv("list.csv", "SKU,Name,Unit cost,Brand,Pin", "A-1,Tape,1.50,Acme,4711", "A-2,Glue,3.25,,"));
    await reaches("failed");
    assert.equal(await column("Unit cost").inputValue(), "");
    await sees(() => page.locator(".samples").nth(2).locator("bdi").allTextContents(), ["1.50", "3.25"]);
    await map("Unit cost", "price");
    await sees(
      () => page.locator(".first-rows tbody tr").first().locator("td").allTextContents(),
      ["2", "A-1", "Tape", "1.50", "***", "Acme"],
    );
    assert.equal(await button(t.actions.confirm).count(), 0);
    await inspect("columns");
    await revise(t.checkAgain, "confirmation");
    await confirm();
    assert.deepEqual(tenant.goods("sku, price"), ["A-1|1.50", "A-2|3.25"]);

    await button(t.newTask).click();
    await upload(csv("next.csv", "Pin,Brand,Unit cost,Name,SKU", ",,9,Rope,A-3"));
    await reaches("failed");
    await button(t.useMapping).waitFor();
    await inspect("mapping-offer");
    await button(t.useMapping).click();
    await revise(t.checkAgain, "confirmation");
    await confirm();
    assert.equal(tenant.goods("price")[2], "9");
  });

  test(`a file with no header, in another encoding and date order, is settled on the page (${device.name})`, async (context) => {
    const { page, t, upload, reaches, revise, confirm, inspect, settled, tenant, map, option } = await begin(
      context,
      device,
    );
    await upload({ ...csv("legacy.csv"), buffer: Buffer.from("B-1,Café,03/04/2024\nB-2,Glue,05/06/2024", "latin1") });
    await reaches("failed");
    await settled();
    await inspect("encoding");
    await option("encoding").selectOption("windows-1252");
    await page.getByText(t.mayLackHeader).waitFor();
    await map("B-1", "sku");
    await inspect("no-header");
    await page.getByRole("switch", { name: t.noHeader }).check();
    await settled();
    await map("B", "name");
    await map("C", "since");
    await option("date_order").selectOption("mdy");
    await page.locator(".first-rows").getByText("2024-03-04").waitFor();
    await revise(t.checkAgain, "confirmation");
    await confirm();
    assert.deepEqual(tenant.goods("sku, name, since"), ["B-1|Café|2024-03-04", "B-2|Glue|2024-05-06"]);
  });
}

test("every sheet is offered, and a header row and a repeated header are settled", async (context) => {
  const { page, t, upload, reaches, revise, confirm, settled, tenant, map, option } = await begin(context);
  await upload(
    workbook({
      Prices: [
        ["Our list", "of", "prices"],
        ["Article", "Name", "Name"],
        ["C-1", "old", "new"],
      ],
      Notes: [["Read me"]],
    }),
  );
  await page.locator(".mapping").waitFor();
  await reaches("failed");
  await sees(() => option("sheet").locator("option").allTextContents(), ["Prices", "Notes"]);
  await option("sheet").selectOption("Notes");
  await page.locator(".mapping").getByText("Read me").waitFor();
  await option("sheet").selectOption("Prices");
  await option("header_row").fill("2");
  await page.keyboard.press("Enter");
  await settled();
  await map("Article", "sku");
  await map("Name B", "");
  await revise(t.checkAgain, "confirmation");
  await confirm();
  assert.deepEqual(tenant.goods("sku, name"), ["C-1|new"]);
});

test("a corrected file is read with the time zone and the mapping of the first", async (context) => {
  const { page, t, button, upload, revise, confirm, download, inspect, tenant, map } = await begin(context);
  await page.getByText(t.moreOptions).click();
  await page.getByLabel(t.fields.time_zone).fill("Asia/Shanghai");
  await upload(csv("first.csv", "SKU;When;Quantity", "D-1;2024-01-01 08:00;1", "D-2;2024-01-02 08:00;x"));
  await map("When", "seen");
  await revise(t.checkAgain, "confirmation");
  await confirm("partial_failed");
  const errors = await download(t.downloadFailed);
  await button(t.uploadAgain).click();
  await inspect("corrected");
  await upload(csv(errors.name.replace("xlsx", "csv"), "SKU,When,Quantity", "D-2,2024-01-02 08:00,2"));
  await confirm();
  assert.deepEqual(tenant.goods("seen AT TIME ZONE 'UTC'"), ["2024-01-01 00:00:00", "2024-01-02 00:00:00"]);
});

test("a table with no key is offered no undo, and a refusal is in view", async (context) => {
  const { page, t, button, choose, upload, confirm } = await begin(context, {
    ...DESK,
    viewport: { width: 1000, height: 500 },
  });
  await choose("Notes");
  assert.equal(await page.getByRole("switch", { name: t.undoable }).count(), 0);
  await page.getByText(t.moreOptions).click();
  await page.getByLabel(t.fields.time_zone).fill("Nowhere");
  await page.evaluate(() => scrollTo(0, 0));
  await upload(csv("notes.csv", "note", "one"));
  const isInView = (alert) => {
    const { left, top, height } = alert.getBoundingClientRect();
    return alert.contains(alert.getRootNode().elementFromPoint(left + 30, top + height / 2));
  };
  assert.ok(await page.getByRole("alert").evaluate(isInView));
  await page.getByLabel(t.fields.time_zone).fill("");
  await button(t.checkFile).click();
  await confirm();
});

test("with no preview, a header that was mapped before is asked about, and the button says that it writes", async (context) => {
  const { t, button, upload, reaches, revise, skipPreview, tenant, map } = await begin(context);
  await skipPreview();
  await upload(csv("first.csv", "SKU,Name,Quantity,Price,Grade,Pin,Since,Seen,Maker", "F-1,,,,,,,,Acme"), t.importFile);
  await map("Maker", "brand_id");
  assert.equal(await button(t.checkAgain).count(), 0);
  await revise(t.importWithChanges, "succeeded");

  await button(t.newTask).click();
  await skipPreview();
  await upload(csv("next.csv", "SKU,Name,Quantity,Price,Grade,Pin,Since,Seen,Maker", "F-2,,,,,,,,Acme"), t.importFile);
  await reaches("failed");
  await revise(t.readAs("Maker", "brand_id") + t.andImport, "succeeded");
  assert.deepEqual(tenant.goods("sku, brand_id"), ["F-1|1", "F-2|1"]);
});

test("the arrow keys in a header's list change no other header, and a reload keeps the mapping", async (context) => {
  const { page, t, upload, revise, confirm, settled, column, tenant } = await begin(context);
  await upload(csv("keys.csv", "SKU,Name,Quantity,Cost", "G-1,Tape,2,1.50"));
  await column("Cost").focus();
  while ((await column("Cost").inputValue()) !== "price") await page.keyboard.press("ArrowDown");
  const [{ id }] = await tenant.api("");
  await until(async () => (await tenant.api(`/${id}/edits`)).reading.headers?.Cost === "price");
  await page.reload();
  await column("Cost").locator("[value=price]:checked").waitFor({ state: "attached" });
  await settled();
  const columns = await Promise.all(["SKU", "Name", "Quantity"].map((header) => column(header).inputValue()));
  assert.deepEqual(columns, ["sku", "name", "quantity"]);
  await revise(t.checkAgain, "confirmation");
  await confirm();
  assert.deepEqual(tenant.goods("sku, name, quantity, price"), ["G-1|Tape|2|1.50"]);
});

test("a corrected file inherits neither the encoding nor the header row", async (context) => {
  const { page, t, button, upload, revise, confirm, settled, option, tenant } = await begin(context);
  const lines = "Our list\nSKU,Name,Quantity\nH-1,Café,1\nH-2,Crème,x";
  await upload({ ...csv("legacy.csv"), buffer: Buffer.from(lines, "latin1") });
  await option("encoding").selectOption("windows-1252");
  await option("header_row").fill("2");
  await page.keyboard.press("Enter");
  await settled();
  await revise(t.checkAgain, "confirmation");
  await confirm("partial_failed");
  await button(t.uploadAgain).click();
  await upload(csv("corrected.csv", "SKU,Name,Quantity", "H-2,Crème,2"));
  await confirm();
  assert.deepEqual(tenant.goods("name, quantity"), ["Café|1", "Crème|2"]);
});

test("a first row of data in which one cell is a column's name raises a question", async (context) => {
  const { page, t, upload, choose, skipPreview, inspect, tenant } = await begin(context);
  await choose("Notes");
  await skipPreview();
  await upload(csv("bare.csv", "1,note,2024-01-01", "2,memo,2024-01-02", "3,call,2024-01-03"), t.importFile);
  await page.getByText(t.asksTitle).waitFor();
  await inspect("unclear-header");
  assert.deepEqual(tenant.notes(), []);
});

test("a reader who tries another mapping sees no sensitive value", async (context) => {
  const tenant = newTenant();
  const id = await tenant.run("goods", csv("pins.csv", "SKU,Pin", "J-1,47x11"));
  const token = tenant.newReader();
  const { page, t, reaches } = await open(context, DESK, `${dev.url}/#token=${token}`);
  await page.getByRole("switch", { name: t.everyones }).check();
  await page.locator(".entry").click();
  await reaches("failed");
  const reading = new URLSearchParams({ reading: JSON.stringify({ headers: { Pin: "name" } }) });
  const ask = ([path, token]) => fetch(path, { headers: { authorization: `Bearer ${token}` } }).then((it) => it.text());
  const shown = await page.evaluate(ask, [`${API}/${id}/columns?${reading}`, token]);
  assert.match(shown, /J-1/);
  assert.doesNotMatch(shown + (await page.locator(".stage").innerText()), /47x11/);
});
