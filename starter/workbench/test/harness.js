// A real browser on a real `waybill dev`, which .ci/web starts. With WAYBILL_SHOTS naming a folder, each state that is
// inspected is also saved there as a picture.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdtempSync, readFileSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { after } from "node:test";
import { isDeepStrictEqual } from "node:util";
import axe from "axe-core";
import { chromium, firefox } from "playwright-core";
import { text } from "../src/text/text.js";

const { WAYBILL = "waybill", WAYBILL_HOME, WAYBILL_SHOTS } = process.env;
const { BROWSER = "chromium", CHROMIUM = "/usr/bin/chromium", FIREFOX = "/usr/bin/firefox-esr" } = process.env;
const PATIENCE_MS = Number(process.env.WAYBILL_PATIENCE_MS ?? 90_000);

/** What `waybill dev --json` printed. @type {{ url: string, workbench: string, waybill_temporal_ui: string }} */
export const dev = JSON.parse(readFileSync(`${WAYBILL_HOME}/dev.json`, "utf8"));
export const API = `${dev.url}/api-backend/system/batchJob`;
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
  hasTouch: BROWSER === "chromium",
};

/** For pictures, each also comes in the other language and theme. */
export const DEVICES = [
  DESK,
  PHONE,
  ...(WAYBILL_SHOTS
    ? [
        { ...DESK, name: "desk-zh-dark", locale: PHONE.locale, colorScheme: PHONE.colorScheme },
        { ...PHONE, name: "phone-en-light", locale: DESK.locale, colorScheme: DESK.colorScheme },
      ]
    : []),
];
export const isChromium = BROWSER === "chromium";

const downloads = mkdtempSync(join(WAYBILL_HOME, "downloads-"));
// Mozilla's own Firefox is driven through WebDriver BiDi, for which Playwright is held to the version that it can speak to.
const browser = await (isChromium
  ? chromium.launch({ executablePath: CHROMIUM })
  : firefox.launch({
      channel: "moz-firefox",
      executablePath: FIREFOX,
      downloadsPath: downloads,
    }));
after(() => browser.close());

/** Firefox announces no download there, so its folder is watched. */
async function saved(page, click) {
  if (isChromium) {
    const [file] = await Promise.all([page.waitForEvent("download"), click()]);
    return { name: file.suggestedFilename(), buffer: readFileSync(await file.path()) };
  }
  await click();
  const isWhole = (name) => !name.endsWith(".part") && statSync(join(downloads, name), { throwIfNoEntry: false })?.size;
  await until(() => readdirSync(downloads).length === 1 && readdirSync(downloads).every(isWhole));
  const [name] = readdirSync(downloads);
  const buffer = readFileSync(join(downloads, name));
  rmSync(join(downloads, name));
  return { name, buffer };
}

/** @param {string[]} args */
export const waybill = (...args) =>
  execFileSync(WAYBILL, args, { encoding: "utf8", stdio: "pipe", maxBuffer: 1 << 26 }).trim();

/** The table's rows whose number starts so, as CSV with the columns of HEADER. @param {string} prefix */
export function stored(prefix) {
  // Under the default owner, these exports would push the demo's task off the first page of the list.
  return waybill("--owner", "harness", "export", "--table", "waybill_demo.orders", "--format", "csv", "--output", "-")
    .split(/\r?\n/)
    .filter((line) => line.startsWith(prefix))
    .map((line) => line.replace(/,[^,]*$/, ""))
    .sort();
}

/** A user of the test's own, with no tasks. */
export function newUser(role = "clerk") {
  const name = `${role}-${randomUUID().slice(0, 4)}`;
  return { name, token: waybill("user", "add", name, "--role", role) };
}

/** The rows of a query, with `|` between their values. */
export const sql = (query, url = dev.database_url) =>
  execFileSync("psql", [url, "-XAtq", "-v", "ON_ERROR_STOP=1", "-c", query], { encoding: "utf8" })
    .split("\n")
    .filter(Boolean);

/** A user who is alone in their scope. */
export function newTenant() {
  const name = `tenant-${randomUUID().slice(0, 8)}`;
  const token = waybill("user", "add", name, "--role", "tenant", "--scope", `tenant=${name}`);
  const api = async (path, init) =>
    (
      await fetch(API + path, {
        ...init,
        headers: { authorization: `Bearer ${token}` },
      })
    ).json();
  return {
    name,
    token,
    url: `${dev.url}/#token=${token}`,
    api,
    goods: (columns) => sql(`SELECT ${columns} FROM goods WHERE tenant = '${name}' ORDER BY sku`),
    notes: () => sql(`SELECT note FROM notes WHERE tenant = '${name}' ORDER BY note`),
    /** The token of a colleague who may read all tasks of the scope. */
    newReader: () =>
      waybill(
        "user",
        "add",
        `support-${randomUUID()}`,
        "--role",
        "support",
        "--role",
        "tenant",
        "--scope",
        `tenant=${name}`,
      ),
    /** Makes a task with no browser, and waits for its end. */
    async run(kind, file) {
      const body = new FormData();
      body.append("kind", kind);
      if (file) body.append("file", new Blob([file.buffer]), file.name);
      const { id } = await api("", { method: "POST", body });
      await until(async () => (await api(`/${id}`)).finished_at);
      return id;
    },
  };
}

/** Lets the next creation reach the server, and keeps its answer from the page. */
export const loseAnswer = (page) =>
  page.evaluate(() => {
    const { send } = XMLHttpRequest.prototype;
    XMLHttpRequest.prototype.send = function (body) {
      XMLHttpRequest.prototype.send = send;
      Object.defineProperties(this, { status: { value: 0 }, responseText: { value: "" } });
      send.call(this, body);
    };
  });

export async function until(holds) {
  for (
    const deadline = Date.now() + PATIENCE_MS;
    !(await holds());
    await new Promise((later) => setTimeout(later, 50))
  ) {
    assert.ok(Date.now() < deadline, `timed out waiting for ${holds}`);
  }
}

/** Waits until the page reads so. Its parts come from several requests, in any order. */
export async function sees(read, expected) {
  let seen;
  await until(async () => isDeepStrictEqual((seen = await read()), expected)).catch((error) => {
    assert.deepEqual(seen, expected);
    throw error;
  });
}

const shownText = async (page) => (await page.locator(".stage").allInnerTexts()).join().replace(/\s+/g, " ");

/** @param {string} name @param {string[]} lines */
export const csv = (name, ...lines) => ({ name, mimeType: "text/csv", buffer: Buffer.from(lines.join("\n")) });

/**
 * A browser's tab. The test fails if a script throws, or if the page asks another server for anything.
 * @param {import("node:test").TestContext} test
 * @param {typeof DESK | typeof PHONE} device
 */
export async function open(test, { name: device, ...options } = DESK, url = `${dev.url}/#token=${newUser().token}`) {
  const context = await browser.newContext(options);
  // Firefox cannot be told to prefer a dark theme.
  if (!isChromium && options.colorScheme === "dark") {
    await context.addInitScript(() => location.protocol === "http:" && localStorage.setItem("waybill.theme", "dark"));
  }
  const page = await context.newPage();
  page.setDefaultTimeout(PATIENCE_MS);
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
  page.on(
    "request",
    (request) =>
      request.isNavigationRequest() ||
      [dev.url, new URL(url || dev.url).origin].some((own) => request.url().includes(own)) ||
      request.url().startsWith("data:") ||
      faults.push(request.url()),
  );
  test.after(async () => {
    if (!test.passed) test.diagnostic(`page: ${await shownText(page)}`);
    await context.close();
    assert.deepEqual(faults, []);
  });
  if (url) await page.goto(url);

  const t = text(options.locale);
  const button = (/** @type {string} */ name) => page.getByRole("button", { name, exact: true });
  const reaches = (status) => page.locator(".title").getByText(t.status[status], { exact: true }).waitFor();
  return {
    page,
    t,
    button,
    /** @param {string | { name: string, mimeType: string, buffer: Buffer }} file */
    async upload(file, label = t.checkFile) {
      await page.locator("input[type=file]").setInputFiles(file);
      await button(label).click();
    },
    reaches,
    /** Clicks a button that makes a linked task, and waits for that task's status. */
    async revise(label, status) {
      const before = await page.locator(".facts li").first().innerText();
      await page.locator("button:not([aria-disabled])", { hasText: label }).first().click();
      await page
        .locator(".facts li")
        .first()
        .filter({ hasNotText: new RegExp(`^${before}$`) })
        .waitFor();
      await reaches(status);
    },
    /** Undoes the open import or job, and waits until the page says that it has. */
    async undo() {
      await button(t.actions.undo).click();
      await page.getByRole("dialog").getByRole("button", { name: t.actions.undo }).click();
      await page.locator(".callout.good", { hasText: t.takenBack("") }).waitFor();
    },
    choose: (title) => page.getByRole("radiogroup").getByText(title, { exact: true }).click(),
    skipPreview: () => page.getByRole("switch", { name: t.confirm }).uncheck(),
    /** Playwright cannot send Firefox a touch. */
    tap: (control) => (options.hasTouch ? control.tap() : control.click()),
    /** Nor a double click. `second` is what has taken the control's place by then. */
    async doubleClick(control, second = control) {
      if (isChromium) return control.dblclick({ delay: second === control ? 0 : 300 });
      await control.click();
      for (const type of ["click", "dblclick"]) await second.dispatchEvent(type, { detail: 2 });
    },
    /** Waits until the server has all edits. */
    kept: () => page.locator(".changes[aria-busy=false]").waitFor(),
    /** The list that says which column a header fills. */
    column: (header) => page.locator(".mapping").getByRole("combobox", { name: header, exact: true }),
    option: (name) => page.locator(".columns").getByLabel(t.fields[name]),
    async confirm(status = "succeeded") {
      await button(t.actions.confirm).click();
      await reaches(status);
    },
    /** A cell of the grid. */
    cell: (row, header) => page.locator(`.grid [row-id="${row}"] [col-id="${header ? `cell:${header}` : "number"}"]`),
    /** Waits until the page shows how the file is read with the options as they now are. */
    settled: () => page.locator(".columns[aria-busy=false]").waitFor(),
    figures: () => page.locator(".figure dd").allTextContents(),
    /** @param {string} label */
    async download(label) {
      return { ...(await saved(page, () => button(label).click())), mimeType: "application/octet-stream" };
    },
    /** The state fits the screen's width, and passes axe's rules of accessibility. @param {string} state */
    async inspect(state) {
      if (WAYBILL_SHOTS)
        await page.screenshot({
          path: `${WAYBILL_SHOTS}/${BROWSER}-${device}-${state}.png`,
          fullPage: true,
          animations: "disabled",
        });
      assert.ok((await page.evaluate(() => document.documentElement.scrollWidth)) <= options.viewport.width, state);
      if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
      /** @type {import("axe-core").AxeResults} */
      const { violations } = await page.evaluate("axe.run({ preload: false, resultTypes: ['violations'] })");
      assert.deepEqual(
        violations.map(({ id, nodes }) => `${state}: ${id}: ${nodes[0].html}`),
        [],
      );
    },
  };
}

/** A tab of a tenant who has no tasks yet, or of this one. */
export async function begin(test, device = DESK, tenant = newTenant()) {
  const tab = await open(test, device, tenant.url);
  async function map(header, name) {
    await tab.column(header).selectOption(name);
    await tab.settled();
  }
  return { ...tab, tenant, map };
}
