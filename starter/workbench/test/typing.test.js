// What a person types or taps is what is stored.

import assert from "node:assert/strict";
import { test } from "node:test";
import { DESK, PHONE, begin, csv, isChromium } from "./harness.js";

async function failing(context, device, ...lines) {
  const tab = await begin(context, device);
  await tab.skipPreview();
  await tab.upload(csv("typed.csv", ...lines), tab.t.importFile);
  return tab;
}

test("a value that is typed into a list, an edit with line breaks and a cell that is still open are stored", async (context) => {
  const lines = ["SKU,Grade,Name,Quantity", "A,mint,,1", 'B,new,"two\nlines",x', "C,used,,y"];
  const { page, t, revise, cell, doubleClick, inspect, tenant } = await failing(context, DESK, ...lines);
  await cell(2, "Grade").click();
  await page.keyboard.type("used\n");
  await doubleClick(cell(3, "Name"));
  await page.keyboard.press("Control+End");
  await inspect("cell-editor");
  await page.keyboard.type(" more");
  await page.keyboard.press("Tab");
  await page.keyboard.type("2\n");
  await cell(4, "Quantity").click();
  await page.keyboard.type("3");
  await revise(t.importFixed, "succeeded");
  assert.deepEqual(tenant.goods("grade, to_json(name), quantity"), ["used||1", 'new|"two\\nlines more"|2', "used||3"]);
});

test("on a phone, a tap on a bad cell shows its reason and a field", async (context) => {
  const lines = ["SKU,Quantity,Grade", "A,two,mint"];
  const { page, t, revise, cell, tap, inspect, tenant } = await failing(context, PHONE, ...lines);
  await tap(cell(2, "Quantity"));
  await page.locator(".focused .why", { hasText: "two" }).waitFor();
  const field = page.locator(".editor textarea");
  await tap(field);
  await inspect("tapped");
  await field.selectText();
  await page.keyboard.type("2");
  await tap(cell(2, "Grade"));
  await page.getByLabel(t.allowedValues).selectOption("used");
  await revise(t.importFixed, "succeeded");
  assert.deepEqual(tenant.goods("quantity, grade"), ["2|used"]);
});

/** Spells a word, and takes the first candidate with Enter. Playwright can only imitate that in Firefox. */
async function compose(page, control, spelling, word) {
  if (isChromium) {
    const input = await page.context().newCDPSession(page);
    const press = (key) =>
      input.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key, windowsVirtualKeyCode: 229 });
    for (let length = 1; length <= spelling.length; length++) {
      await press("Process");
      const text = spelling.slice(0, length);
      await input.send("Input.imeSetComposition", { text, selectionStart: length, selectionEnd: length });
    }
    await press("Enter");
    return input.send("Input.insertText", { text: word });
  }
  await control.dispatchEvent("compositionstart");
  await control.dispatchEvent("keydown", { key: "Enter", keyCode: 229, isComposing: true });
  await control.evaluate((_, word) => document.execCommand("insertText", false, word), word);
  await control.dispatchEvent("compositionend", { data: word });
}

test("text is entered through an input method, in a cell, below the grid and in the search", async (context) => {
  const lines = ["SKU,Name,Quantity", "A,,x", "B,,y"];
  const { page, t, revise, cell, doubleClick, tenant } = await failing(context, DESK, ...lines);
  await doubleClick(cell(2, "Name"));
  await compose(page, page.locator(".grid textarea"), "luosi", "螺丝");
  await page.keyboard.type("-4");
  await page.keyboard.press("Tab");
  await page.keyboard.type("1\n");
  await cell(3, "Name").click();
  await page.locator(".editor textarea").click();
  await compose(page, page.locator(".editor textarea"), "jiaodai", "胶带");
  await cell(3, "Quantity").click();
  await page.keyboard.type("2\n");
  await revise(t.importFixed, "succeeded");
  assert.deepEqual(tenant.goods("name, quantity"), ["螺丝-4|1", "胶带|2"]);

  await page.getByRole("searchbox").click();
  await compose(page, page.getByRole("searchbox"), "sanyue", "三月");
  await page.getByText(t.noMatches).waitFor();
  assert.equal(await page.getByRole("searchbox").inputValue(), "三月");
});

test("a malformed line is fixed", async (context) => {
  const lines = ["SKU,Name,Quantity", "A,Tape,1", "B,Tape, wide,2", "C,Glue,3"];
  const { page, t, revise, cell, inspect, tenant } = await failing(context, DESK, ...lines);
  // The kind has a sensitive column, whose value might stand in any of these cells.
  await cell(3, "SKU").getByText("***").click();
  await inspect("malformed");
  for (const value of ["B", "Tape, wide", "2"]) {
    await page.keyboard.type(value);
    await page.keyboard.press("Tab");
  }
  await page.keyboard.press("Escape");
  await cell(3, "D").click();
  await page.keyboard.press("Delete");
  await revise(t.importFixed, "succeeded");
  assert.deepEqual(tenant.goods("name, quantity"), ["Tape|1", "Tape, wide|2", "Glue|3"]);
});

test("one tab sends while another has 500 edits, and nothing is lost", async (context) => {
  const lines = Array.from({ length: 500 }, (_, n) => `S-${n},n/a`);
  const first = await failing(context, DESK, "SKU,Quantity", "A,one", ...lines);
  const { t, tenant } = first;
  await first.cell(2, "Quantity").waitFor();
  const second = await begin(context, DESK, tenant);
  await second.page.locator(".entry").click();
  await second.cell(3, "Quantity").click();
  await second.page.locator("button:not([aria-disabled])", { hasText: t.replaceValue }).click();
  await second.page.keyboard.type("2\n");
  await second.page.getByText(t.cellsChanged("500")).waitFor();
  await second.kept();

  await first.cell(2, "Quantity").click();
  await first.page.keyboard.type("1\n");
  await first.revise(t.importFixed, "succeeded");
  await second.reaches("succeeded");
  assert.equal(tenant.goods("quantity").length, 501);
  assert.deepEqual(new Set(tenant.goods("quantity")), new Set(["1", "2"]));
});
