// The whole product as people set it up: with LibreOffice's files, on servers of their own, and behind a proxy.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { DESK, csv, dev, newTenant, open, sql, until } from "../harness.js";
import { workbook } from "../workbook.js";

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));

/** A folder, and programs that run in it until the test ends. */
function stage(context) {
  const [folder, programs] = [mkdtempSync(`${tmpdir()}/waybill-setup-`), []];
  chmodSync(folder, 0o755);
  context.after(async () => {
    for (const program of programs.reverse()) if (program.kill()) await once(program, "exit");
    rmSync(folder, { recursive: true, force: true });
  });
  const start = (command, args, env = process.env) => {
    programs.push(spawn(command, args, { cwd: folder, env, stdio: ["ignore", "pipe", "ignore"] }));
    return programs.at(-1);
  };
  return { folder, start };
}

/** What a server prints once it is ready. */
async function firstLine(program) {
  for await (const line of createInterface(program.stdout)) return line;
  assert.fail(`${program.spawnargs.join(" ")} did not start`);
}

/** Previews a file whose row 3 has a bad quantity, fixes that, and downloads the result. */
async function fixAndImport({ page, t, upload, revise, confirm, cell, download }, file) {
  await upload(file);
  await cell(3, "Quantity").click();
  await page.keyboard.type("2\n");
  await revise(t.checkAgain, "confirmation");
  await confirm();
  assert.equal((await download(t.downloadAll)).buffer.toString("latin1", 0, 2), "PK");
}

for (const ending of ["xlsx", "ods", "xls"]) {
  test(`a workbook that LibreOffice saves as ${ending} is shown, fixed and imported`, async (context) => {
    const tenant = newTenant();
    const rows = [
      ["SKU", "Name", "Quantity", "Price", "Since"],
      ["007", "螺丝 Café", 1, "=[.C2]*1.25", new Date("2024-04-03")],
      ["008", "Tape", "=1/0", 1234.5, new Date("2024-12-31")],
    ];
    await fixAndImport(await open(context, DESK, tenant.url), workbook({ Goods: rows }, ending));
    assert.deepEqual(tenant.goods("sku, name, quantity, price, since"), [
      "007|螺丝 Café|1|1.25|2024-04-03",
      "008|Tape|2|1234.5|2024-12-31",
    ]);
  });
}

test("a server and a worker share only PostgreSQL, an external Temporal and an S3 store", async (context) => {
  const { folder, start } = stage(context);
  const keys = { AWS_ACCESS_KEY_ID: "test-key", AWS_SECRET_ACCESS_KEY: "test-secret", AWS_REGION: "us-east-1" };
  const endpoint = await firstLine(start("bash", [path("../../../../.ci/s3"), "s3"], { ...process.env, ...keys }));
  sql("CREATE DATABASE external");
  const database = Object.assign(new URL(dev.database_url), { pathname: "/external" }).href;
  execFileSync("psql", [database, "-Xq", "-f", path("../tables.sql")]);
  const env = (home) => ({
    ...process.env,
    ...keys,
    AWS_ENDPOINT: endpoint,
    AWS_ALLOW_HTTP: "true",
    DATABASE_URL: database,
    TEMPORAL_ADDRESS: dev.temporal_address,
    WAYBILL_STORE: "s3://drop/waybill",
    WAYBILL_CONFIG: path("../waybill.toml"),
    WAYBILL_HOME: `${folder}/${home}`,
  });
  const { WAYBILL } = process.env;
  const operate = (...args) =>
    execFileSync(WAYBILL, args, { env: env("operator"), encoding: "utf8", stdio: "pipe" }).trim();
  operate("migrate");
  const token = operate("user", "add", "clerk", "--role", "tenant", "--scope", "tenant=one");
  start(WAYBILL, ["worker"], env("worker"));
  const { url } = JSON.parse(
    await firstLine(start(WAYBILL, ["serve", "--json", "--listen", "127.0.0.1:0"], env("server"))),
  );

  await fixAndImport(await open(context, DESK, `${url}/#token=${token}`), csv("s3.csv", "SKU,Quantity", "A,1", "B,x"));
  assert.deepEqual(sql("SELECT sku, quantity FROM goods ORDER BY 1", database), ["A|1", "B|2"]);
  const local = readdirSync(folder, { recursive: true }).filter(
    (name) => !name.startsWith("s3") && name.includes("batch"),
  );
  assert.deepEqual(local, []);
});

test("the workbench works behind a proxy that gives it a path prefix", async (context) => {
  const { folder, start } = stage(context);
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await new Promise((closed) => probe.close(closed));
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) => `${name}_temp_path ${name};`);
  writeFileSync(
    `${folder}/nginx.conf`,
    `daemon off; pid nginx.pid; events {}
    http { access_log off; ${temporary.join(" ")}
      server { listen 127.0.0.1:${port};
        location /tools/imports/ { proxy_pass ${dev.url}/; proxy_http_version 1.1; proxy_request_buffering off; client_max_body_size 0; } } }`,
  );
  const nginx = start("/usr/sbin/nginx", ["-p", folder, "-c", "nginx.conf", "-e", "error.log"]);
  const base = `http://127.0.0.1:${port}/tools/imports/`;
  await until(
    () => (
      assert.equal(nginx.exitCode, null),
      fetch(`${base}readyz`).then(
        ({ ok }) => ok,
        () => false,
      )
    ),
  );

  const tenant = newTenant();
  const tab = await open(context, DESK, `${base}#token=${tenant.token}`);
  const strays = [];
  tab.page.on("request", (request) => request.url().startsWith(base) || strays.push(request.url()));
  await tab.page.reload();
  await fixAndImport(tab, csv("proxied.csv", "SKU,Quantity", "A,1", "B,x"));
  await tab.page.getByRole("link", { name: "API" }).click();
  await tab.page.getByText("Read a page of a task's receipts").waitFor();
  assert.deepEqual([tenant.goods("quantity"), strays], [["1", "2"], []]);
});
