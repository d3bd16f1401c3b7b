// Builds dist/: the client and the helpers with their types, and the workbench with its style sheets inside.

import { execFileSync } from "node:child_process";
import { copyFileSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const path = (name) => fileURLToPath(new URL(name, import.meta.url));
const workbench = path("../starter/workbench/src/");

rmSync(path("dist"), { recursive: true, force: true });
const compiler = createRequire(import.meta.url).resolve("typescript/bin/tsc");
execFileSync(process.execPath, [compiler, "--project", path(".")], { stdio: "inherit" });

const contents = "export const css = async (name) => (await import(`./${name}.css`)).default;";
await build({
  entryPoints: [`${workbench}element.js`],
  outdir: path("dist/workbench"),
  bundle: true,
  splitting: true,
  format: "esm",
  minify: true,
  loader: { ".css": "text" },
  plugins: [{ name: "css", setup: (build) => build.onLoad({ filter: /src.css\.js$/ }, () => ({ contents })) }],
});
copyFileSync(`${workbench}vendor/ag-grid.LICENSE.txt`, path("dist/workbench/ag-grid.LICENSE.txt"));
