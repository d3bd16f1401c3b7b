import assert from "node:assert/strict";
import { test } from "node:test";
import { DEVICES, begin, csv, sees } from "./harness.js";

for (const device of DEVICES) {
  test(`each question shows its cells, and is answered by a button (${device.name})`, async (context) => {
    const { page, t, button, upload, reaches, revise, confirm, inspect, tenant } = await begin(context, device);
    const cited = () => page.locator(".question td").allTextContents();
    await upload(
      csv("list.csv", "SKU,Name,Quantity,Cost,Grade,Pin,Since,Seen,Brand", "A-1,Tape,1,1.50,,,03/04/2024,,"),
    );
    await reaches("failed");
    await sees(async () => (await cited()).sort(), ["03/04/2024", "1.50", "2", "2", "Cost", "Since"]);
    assert.equal(await button(t.actions.retry).count(), 0);
    await inspect("questions");
    await revise(t.readAs("Cost", "price"), "failed");
    await sees(cited, ["2", "Since", "03/04/2024"]);
    await revise(`${t.fields.date_order}: ${t.choices.mdy}`, "confirmation");
    await confirm();
    assert.deepEqual(tenant.goods("sku, price, since"), ["A-1|1.50|2024-03-04"]);
  });
}

test("what was accepted of one file is asked again of its corrected copy", async (context) => {
  const { page, t, button, upload, reaches, revise, confirm, tenant } = await begin(context);
  await upload(csv("first.csv", "SKU,Quantity,Colour", "B-1,1,red", "B-2,x,blue"));
  await reaches("failed");
  await revise(t.goOnAsItIs, "confirmation");
  await confirm("partial_failed");
  await button(t.uploadAgain).click();
  await upload(csv("second.csv", "SKU,Amount", "B-2,2"));
  await page.getByText(t.asksTitle).waitFor();
  assert.deepEqual(tenant.goods("sku, quantity"), ["B-1|1"]);
});
