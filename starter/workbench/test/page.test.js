import assert from "node:assert/strict";
import { test } from "node:test";
import { DESK, HEADER, PHONE, csv, dev, loseAnswer, newUser, open, sees, waybill } from "./harness.js";

test("a user signs in and imports with the keyboard, and is signed out when their token is revoked", async (context) => {
  const { page, t, button, reaches, inspect } = await open(context, DESK, dev.url);
  const { name, token } = newUser();
  // Playwright takes a moment to begin catching file choosers, and a key press does not wait for that.
  page.on("filechooser", () => {});
  /** @param {import("playwright-core").Locator} control */
  async function tabTo(control) {
    await control.waitFor({ state: "attached" });
    for (let presses = 0; !(await control.evaluate((element) => element.matches(":focus"))); presses++) {
      assert.ok(presses < 30, `Tab does not reach ${control}`);
      await page.keyboard.press("Tab");
    }
  }
  await tabTo(page.getByLabel(t.token));
  await page.keyboard.type("不对\n");
  await page.getByText(t.wrongToken).waitFor();
  await inspect("sign-in");
  await page.keyboard.press("Control+A");
  await page.keyboard.type(`${token}\n`);

  await page.locator("h1:focus", { hasText: t.newTask }).waitFor();
  await tabTo(page.locator("input[type=file]"));
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), page.keyboard.press("Space")]);
  await chooser.setFiles(csv("keys.csv", HEADER, "KEYS-1,Example Hardware,Tape,3,1.99,2024-04-01"));
  for (const label of [t.checkFile, t.actions.confirm]) {
    await tabTo(button(label));
    await page.keyboard.press("Enter");
  }
  await reaches("succeeded");
  await page.locator("h1:focus", { hasText: "keys.csv" }).waitFor();

  waybill("user", "remove", name);
  await page.getByRole("alert").getByText(t.signedOut).waitFor();
});

test("the link of waybill dev signs in, leaves no token in the address, and offers the demo", async (context) => {
  const { page, t, button, choose, cell, download } = await open(context, DESK, dev.workbench);
  const demo = page.locator("button.entry", { hasText: "orders.xlsx" }).last();
  await demo.waitFor();
  assert.equal(page.url(), `${dev.url}/`);
  await demo.click();
  await cell(18, "Quantity").click();
  await page.keyboard.type("12\n");
  await button(t.importFixed).waitFor();
  await button(t.newTask).click();
  await choose("Demo orders report");
  await page.getByLabel(t.fields.format).selectOption("csv");
  await button(t.start).click();
  assert.match((await download(t.download)).buffer.toString(), /SO-10002,/);
});

test("language and theme can be switched, and are remembered", async (context) => {
  const { page, t, button, inspect } = await open(context);
  await button(t.darkTheme).click();
  await button("中文").click();
  await page.reload();
  await page.getByRole("heading", { name: "新建任务" }).waitFor();
  assert.equal(
    await page.locator("form.card").evaluate((card) => getComputedStyle(card).backgroundColor),
    "rgb(23, 27, 36)",
  );
  await inspect("switched");
});

test("a user whom no kind allows is told how to add one", async (context) => {
  const { name, token } = newUser("guest");
  const { page, inspect } = await open(context, DESK, "");
  await page.goto(`${dev.url}/#token=${token}`);
  await page.getByText(`allow = ["${name}"]`).waitFor();
  await inspect("no-kinds");
});

test("an export takes its parameters, and a job shows its steps", async (context) => {
  const { page, t, button, choose, reaches, download, inspect } = await open(context, PHONE);
  await choose("Orders report");
  await page.getByLabel("since").fill("2024-03-28");
  await page.getByLabel(t.fields.format).selectOption("csv");
  await inspect("export-form");
  await button(t.start).click();
  const report = (await download(t.download)).buffer.toString();
  assert.ok(report.includes("2024-03-28") && !report.includes("2024-03-27"));
  await page.getByText(t.rowCount(t.count(report.trim().split("\n").length - 1))).waitFor();
  await sees(() => page.locator(".pairs dd").allTextContents(), ["2024-03-28", "csv"]);
  await inspect("export");

  await button(t.newTask).click();
  await choose("Month end");
  await button(t.start).click();
  await reaches("succeeded");
  await page.locator("ol .entry .succeeded").waitFor();
  await inspect("job");
  await page.locator("ol .entry").click();
  await button(t.download).waitFor();
});

test("markup in a file's name and cells stays text, and a dropped file is taken", async (context) => {
  const { page, t, button, reaches, inspect } = await open(context);
  const markup = "<img src=x class=planted>";
  const content = `${HEADER},${markup}\n${markup},Example,Tape,${markup},1,2024-04-01,1\nOK-1,Example,Tape,1,1,2024-04-01,1`;
  await page.locator(".drop").evaluate(
    (zone, [name, content]) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([content], name));
      zone.dispatchEvent(new DragEvent("drop", { dataTransfer }));
    },
    [`${markup}.csv`, content],
  );
  await button(t.checkFile).click();
  await reaches("confirmation");
  assert.equal(await page.getByRole("heading", { level: 1 }).innerText(), `${markup}.csv`);
  assert.ok((await page.locator(".faulty").innerText()).includes(markup));
  await page.locator(".mapping").getByText(markup).first().waitFor();
  assert.equal(await page.locator(".planted").count(), 0);
  await inspect("markup");
});

test("a missing file, a lost answer, a damaged file and an unknown task are each explained", async (context) => {
  const { page, t, button, upload, reaches, inspect } = await open(context);
  await button(t.checkFile).click();
  await page.getByText(t.needsFile).waitFor();

  await loseAnswer(page);
  await upload(csv("damaged.xlsx", "PK\x03\x04 and no more"));
  await page.getByText(t.uploadBroke).waitFor();
  await inspect("upload-broke");
  await button(t.checkFile).click();
  await reaches("failed");
  await page.reload();
  await page.getByText(t.faulted).waitFor();
  await sees(() => page.locator(".entry").count(), 1);
  await inspect("failed");

  await page.goto(`${dev.url}/#task=999999`);
  await page.getByText("task 999999 was not found").waitFor();
});

test("the API's reference shows the routes and their fields", async (context) => {
  const { page, inspect } = await open(context, DESK, `${dev.url}/docs`);
  await page.getByText("Read a page of a task's receipts").click();
  await page.locator("details[open]").getByText("page_size").waitFor();
  await inspect("reference");
});
