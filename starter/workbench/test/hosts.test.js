import assert from "node:assert/strict";
import { request as forward } from "node:http";
import { test } from "node:test";
import { buildSync } from "esbuild";
import { DESK, csv, dev, newTenant, until } from "./harness.js";
import { embed, hostPage, visit } from "./host.js";

const FILE = csv("host.csv", "sku,quantity", "A,1", "B,x");

/** Sends the file that has been chosen, fixes its row 3, and confirms. */
async function fixAndImport({ page, t, button, revise, confirm, cell }, tenant) {
  await button(t.checkFile).click();
  await cell(3, "quantity").click();
  await page.keyboard.type("2\n");
  await revise(t.checkAgain, "confirmation");
  await confirm();
  assert.deepEqual(tenant.goods("sku, quantity"), ["A|1", "B|2"]);
}

test("a plain page embeds the element at its own size, moves it, and hears of an ending", async (context) => {
  const tenant = newTenant();
  const tab = await embed(context, tenant.token);
  const { page, t, download } = tab;
  assert.equal((await download(t.blankWorkbook)).name, "goods.xlsx");
  assert.equal(await page.getByText(t.drop).evaluate((text) => getComputedStyle(text).fontSize), "14px");
  assert.ok((await page.evaluate(() => window.workbench.clientWidth)) > DESK.viewport.width - 50);
  await page.locator("input[type=file]").setInputFiles(FILE);
  await page.evaluate(() => document.querySelector("#second").append(window.workbench));
  await fixAndImport(tab, tenant);
  assert.equal(await page.title(), "Host succeeded");
});

test("a token function that hangs is named as the cause, and the file waits for another", async (context) => {
  const tenant = newTenant();
  const tab = await embed(context, tenant.token);
  const { page, t, upload } = tab;
  await page.evaluate((token) => {
    window.workbench.token = () => (window.hangs ? new Promise(() => {}) : token);
    const later = setTimeout;
    window.setTimeout = (act, ms) => later(act, window.hangs ? Math.min(ms, 500) : ms);
  }, tenant.token);
  await page.getByText(t.noTasks).waitFor();
  await page.evaluate(() => (window.hangs = true));
  await upload(FILE);
  await page.locator(".send").getByText(t.noToken).waitFor();
  await page.evaluate(() => (window.hangs = false));
  await fixAndImport(tab, tenant);
});

test("a React page gives a new token function with each render, and loses nothing", async (context) => {
  const tenant = newTenant();
  const contents = `
    import { StrictMode, useState } from "react";
    import { createRoot } from "react-dom/client";
    function App() {
      const [[renders, setRenders], [task, setTask], [status, setStatus]] = [useState(0), useState(null), useState("")];
      return <>
        <button onClick={() => setRenders(renders + 1)}>Render {renders}</button>
        <output>{status}</output>
        <waybill-workbench kind="goods" task={task} token={async () => "${tenant.token}"}
          onwaybill-open={({ detail }) => setTask(detail.id)} onwaybill-ended={({ detail }) => setStatus(detail.status)} />
      </>;
    }
    customElements.whenDefined("waybill-workbench").then(() =>
      createRoot(document.querySelector("main")).render(<StrictMode><App /></StrictMode>));`;
  const stdin = { contents, loader: "jsx", resolveDir: process.cwd() };
  const [bundle] = buildSync({ stdin, bundle: true, write: false, jsx: "automatic" }).outputFiles;
  const tab = await visit(context, { "/": hostPage(""), "/host.js": bundle.text });
  await tab.page.locator("input[type=file]").setInputFiles(FILE);
  for (const renders of [0, 1]) await tab.button(`Render ${renders}`).click();
  await fixAndImport(tab, tenant);
  await tab.page.locator("output", { hasText: "succeeded" }).waitFor();
  await tab.inspect("react");
});

test("a host's cookie signs in, and a form is not sent for whoever signs in next", async (context) => {
  const tenants = { first: newTenant(), second: newTenant() };
  const tab = await visit(context, {
    "/": hostPage('<waybill-workbench kind="goods"></waybill-workbench>', "/imports"),
    "/session/": ({ url }, response) =>
      response.writeHead(204, { "set-cookie": `user=${url.split("/")[2]}; Path=/; HttpOnly; SameSite=Strict` }).end(),
    "/imports/": (request, response) => {
      const { token } = tenants[request.headers.cookie?.match(/user=(\w+)/)?.[1]] ?? {};
      const headers = { ...request.headers, ...(token && { authorization: `Bearer ${token}` }) };
      const onward = forward(dev.url + request.url.slice("/imports".length), { method: request.method, headers });
      onward.on("response", (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)));
      onward.on("error", () => response.destroy());
      response.on("close", () => onward.destroy());
      request.pipe(onward);
    },
  });
  const { page, t, button } = tab;
  const signIn = (name) => page.evaluate((name) => fetch(`/session/${name}`).then(() => {}), name);
  await page.getByText(t.signedOut).waitFor();
  await signIn("first");
  await page.locator("input[type=file]").setInputFiles(FILE);
  await fixAndImport(tab, tenants.first);

  await button(t.newTask).click();
  await page.locator("input[type=file]").setInputFiles(csv("secret.csv", "sku", "C"));
  await button(t.checkFile).evaluate((send) => fetch("/session/second").then(() => send.click()));
  await page.getByText(t.noTasks).waitFor();
  await until(async () => (await page.getByText("secret.csv").count()) === 0);
  assert.deepEqual(await tenants.second.api(""), []);
});
