// Does in a browser what the README of examples/node asks of its reader.

import { chromium } from "playwright-core";

const { APP_URL, CHROMIUM = "/usr/bin/chromium" } = process.env;
const browser = await chromium.launch({ executablePath: CHROMIUM });
try {
  const page = await browser.newPage({ locale: "en-US" });
  page.setDefaultTimeout(90_000);
  const press = (name) => page.getByRole("button", { name, exact: true }).click();
  const ends = (status) => page.locator("#ended", { hasText: `Import: ${status}` }).waitFor();

  await page.goto(APP_URL);
  await page.locator("input[type=file]").setInputFiles("contacts.csv");
  await press("Upload and check");
  await press("Confirm and import");
  await ends("partial_failed");

  await page.locator('.grid [row-id="3"] [col-id="cell:Email"]').click();
  await page.getByText("expected an email address").first().waitFor();
  await page.keyboard.type("sales@example.com\n");
  await page.locator("button:not([aria-disabled])", { hasText: "Check again" }).first().click();
  await press("Confirm and import");
  await ends("succeeded");
} finally {
  await browser.close();
}
