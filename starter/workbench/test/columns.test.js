import assert from "node:assert/strict";
import { test } from "node:test";
import { DESK, DEVICES, csv, newTenant, open } from "./harness.js";
import { workbook } from "./workbook.js";

async function begin(context, device = DESK) {
  const tenant = newTenant();
  const tab = await open(context, device, tenant.url);
  const column = (header) => tab.page.locator(".mapping").getByRole("combobox", { name: header, exact: true });
  const map = async (header, name) => {
    await column(header).selectOption(name);
    await tab.settled();
  };
  return { ...tab, tenant, column, map, option: (name) => tab.page.locator(".columns").getByLabel(tab.t.fields[name]) };
}

for (const device of DEVICES) {
  test(`a header that fills no column is mapped, and that is offered again (${device.name})`, async (context) => {
    const { page, t, button, upload, reaches, revise, confirm, inspect, tenant, column, map } = await begin(
      context,
      device,
    );
    await upload(csv("list.csv", "SKU,Name,Unit cost,Brand,Pin", "A-1,Tape,1.50,Acme,4711", "A-2,Glue,3.25,,"));
    await reaches("failed");
    assert.equal(await column("Unit cost").inputValue(), "");
    assert.deepEqual(await page.locator(".samples").nth(2).locator("bdi").allTextContents(), ["1.50", "3.25"]);
    await map("Unit cost", "price");
    assert.deepEqual(await page.locator(".first-rows tbody tr").first().locator("td").allTextContents(), [
      "2",
      "A-1",
      "Tape",
      "1.50",
      "***",
      "Acme",
    ]);
    assert.equal(await button(t.actions.confirm).count(), 0);
    await inspect("columns");
    await revise(t.checkAgain, "confirmation");
    await confirm();
    assert.deepEqual(tenant.goods("sku, price"), ["A-1|1.50", "A-2|3.25"]);

    await button(t.newTask).click();
    await upload(csv("next.csv", "Pin,Brand,Unit cost,Name,SKU", ",,9,Rope,A-3"));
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
  assert.deepEqual(await option("sheet").locator("option").allTextContents(), ["Prices", "Notes"]);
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
  const { page, t, button, upload, confirm } = await begin(context, {
    ...DESK,
    viewport: { width: 1000, height: 500 },
  });
  await page.getByRole("radiogroup").getByText("Notes").click();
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

test("a sync's preview names the rows that it would delete, and a tenant gets no link to Temporal", async (context) => {
  const { page, t, upload, reaches, inspect, tenant } = await begin(context);
  await tenant.run("goods", csv("old.csv", "sku", "E-1", "E-2", "E-3"));
  await page.getByRole("radiogroup").getByText("Whole catalogue").click();
  await upload(csv("all.csv", "sku,name", "E-2,Tape"));
  await reaches("confirmation");
  assert.deepEqual((await page.locator(".missing del").allTextContents()).sort(), ["E-1", "E-3"]);
  await page.locator(".location").first().waitFor();
  assert.equal(await page.getByRole("link", { name: t.temporal }).count(), 0);
  await inspect("sync");
});
