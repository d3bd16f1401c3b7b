// A real browser on a real `waybill dev`, which .ci/web starts. With WAYBILL_SHOTS naming a folder, each state that is
// inspected is also saved there as a picture.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { after } from "node:test";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { text } from "../src/text/text.js";

const { WAYBILL = "waybill", WAYBILL_HOME, WAYBILL_SHOTS, CHROMIUM = "/usr/bin/chromium" } = process.env;

/** What `waybill dev --json` printed. @type {{ url: string, workbench: string, waybill_temporal_ui: string }} */
export const dev = JSON.parse(readFileSync(`${WAYBILL_HOME}/dev.json`, "utf8"));
export const DEMO_WORKBOOK = `${WAYBILL_HOME}/demo/orders.xlsx`;
export const HEADER = "Order No,Customer,Product,Quantity,Unit Price,Ordered On";

export const DESK = {
  name: "desk",
  locale: "en-US",
  colorScheme: /** @type {const} */ ("light"),
  viewport: { width: 1320, height: 860 },
};
export const PHONE = {
  name: "phone",
  locale: "zh-CN",
  colorScheme: /** @type {const} */ ("dark"),
  viewport: { width: 375, height: 760 },
};

const browser = await chromium.launch({ executablePath: CHROMIUM });
after(() => browser.close());

/** @param {string[]} args */
export const waybill = (...args) =>
  execFileSync(WAYBILL, args, { encoding: "utf8", stdio: "pipe", maxBuffer: 1 << 26 }).trim();

/** The table's rows whose number starts so, as CSV with the columns of HEADER. @param {string} prefix */
export function stored(prefix) {
  const lines = waybill("export", "--table", "waybill_demo.orders", "--format", "csv", "--output", "-").split(/\r?\n/);
  return lines
    .filter((line) => line.startsWith(prefix))
    .map((line) => line.replace(/,[^,]*$/, ""))
    .sort();
}

/** A user of the test's own, with no tasks. */
export function newUser(role = "clerk") {
  const name = `${role}-${randomUUID().slice(0, 4)}`;
  return { name, token: waybill("user", "add", name, "--role", role) };
}

/** @param {string} name @param {string[]} lines */
export const csv = (name, ...lines) => ({ name, mimeType: "text/csv", buffer: Buffer.from(lines.join("\n")) });

/**
 * A browser's tab. The test fails if a script throws, or if the page asks another server for anything.
 * @param {import("node:test").TestContext} test
 * @param {typeof DESK | typeof PHONE} device
 */
export async function open(test, { name: device, ...options } = DESK, url = `${dev.url}/#token=${newUser().token}`) {
  const context = await browser.newContext(options);
  const page = await context.newPage();
  page.setDefaultTimeout(90_000);
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
  page.on(
    "request",
    (request) => request.isNavigationRequest() || request.url().includes(dev.url) || faults.push(request.url()),
  );
  test.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  if (url) await page.goto(url);

  const t = text(options.locale);
  const button = (/** @type {string} */ name) => page.getByRole("button", { name, exact: true });
  return {
    page,
    t,
    button,
    /** @param {string | { name: string, mimeType: string, buffer: Buffer }} file */
    async upload(file, label = t.checkFile) {
      await page.locator("input[type=file]").setInputFiles(file);
      await button(label).click();
    },
    /** @param {keyof typeof t.status} status */
    reaches: (status) => page.locator(".title").getByText(t.status[status], { exact: true }).waitFor(),
    figures: () => page.locator(".figure dd").allTextContents(),
    /** @param {string} label */
    async download(label) {
      const [file] = await Promise.all([page.waitForEvent("download"), button(label).click()]);
      return {
        name: file.suggestedFilename(),
        mimeType: "application/octet-stream",
        buffer: readFileSync(await file.path()),
      };
    },
    /** The state fits the screen's width, and passes axe's rules of accessibility. @param {string} state */
    async inspect(state) {
      if (WAYBILL_SHOTS)
        await page.screenshot({
          path: `${WAYBILL_SHOTS}/${device}-${state}.png`,
          fullPage: true,
          animations: "disabled",
        });
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), options.viewport.width, state);
      await page.evaluate(axe.source);
      /** @type {import("axe-core").AxeResults} */
      const { violations } = await page.evaluate("axe.run({ preload: false, resultTypes: ['violations'] })");
      assert.deepEqual(
        violations.map(({ id, nodes }) => `${state}: ${id}: ${nodes[0].html}`),
        [],
      );
    },
  };
}
