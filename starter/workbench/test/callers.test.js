// Tokens that expire or change, and servers that falter.

import assert from "node:assert/strict";
import { test } from "node:test";
import { DESK, csv, newTenant, open, waybill } from "./harness.js";
import { embed } from "./host.js";

const FILE = csv("kept.csv", "sku", "A");

async function fillIn({ page, t }) {
  await page.locator("input[type=file]").setInputFiles(FILE);
  await page.getByText(t.moreOptions).click();
  await page.getByLabel(t.fields.time_zone).fill("Asia/Shanghai");
}

/** Revokes the tenant's token, and returns a function that makes them a new one. */
function revoke({ name }) {
  waybill("user", "remove", name);
  return () => waybill("user", "add", name, "--role", "tenant", "--scope", `tenant=${name}`);
}

test("a form outlasts its user's token, and is not shown to another user", async (context) => {
  const tenant = newTenant();
  const tab = await open(context, DESK, tenant.url);
  const { page, t, button } = tab;
  const signIn = async (token) => {
    await page.getByLabel(t.token).fill(token);
    await button(t.signIn).click();
    await button(t.checkFile).waitFor();
  };
  // The token ends while the upload is on its way. Any earlier, and a poll could sign the user out before the click.
  const sendWithRevokedToken = async () => {
    let renew;
    const upload = (url) => url.pathname.endsWith("/batchJob");
    await page.route(upload, (route) => {
      if (route.request().method() === "POST") renew ??= revoke(tenant);
      return route.continue();
    });
    await button(t.checkFile).click();
    await page.getByLabel(t.token).waitFor();
    await page.unroute(upload);
    return renew;
  };
  await fillIn(tab);
  const renew = await sendWithRevokedToken();
  await page.getByRole("alert").getByText(t.signedOut).waitFor();
  await signIn(renew());
  await page.getByText(FILE.name).waitFor();
  assert.equal(await page.getByLabel(t.fields.time_zone).inputValue(), "Asia/Shanghai");

  await sendWithRevokedToken();
  await signIn(newTenant().token);
  await page.getByText(t.drop).waitFor();
});

test("a server that answers 503 at a reload is asked again, and nobody is signed out", async (context) => {
  const { page, t, button, inspect } = await open(context, DESK, newTenant().url);
  await button(t.checkFile).waitFor();
  await page.route("**/batchJob/**", (route) => route.fulfill({ status: 503, body: "down" }));
  await page.reload();
  await button(t.tryAgain).waitFor();
  assert.equal(await page.getByLabel(t.token).count(), 0);
  await inspect("outage");
  await page.unrouteAll();
  await button(t.checkFile).waitFor();
});

test("an embedded workbench recovers from a 401, keeps its form for a new token, and clears it for another user", async (context) => {
  const tenant = newTenant();
  await tenant.run("goods", csv("mine.csv", "sku", "A"));
  const tab = await embed(context, tenant.token);
  const { page, t, button, useToken } = tab;
  await fillIn(tab);
  await page.route("**/batchJob**", (route) =>
    route.fulfill({ status: 401, headers: { "access-control-allow-origin": "*" } }),
  );
  await page.getByText(t.signedOut).waitFor();
  await page.unrouteAll();
  await page.getByText(FILE.name).waitFor();

  await useToken(revoke(tenant)());
  await button(t.listing.imports).click();
  await page.getByText(FILE.name).waitFor();
  await page.getByText("mine.csv").waitFor();
  await useToken(newTenant().token);
  await page.getByText(t.noTasks).waitFor();
  await page.getByText(t.drop).waitFor();
});
