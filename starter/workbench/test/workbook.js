// Workbooks as LibreOffice saves them.

import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";

const NAMESPACES = ["office", "table", "text", "style"]
  .map((name) => `xmlns:${name}="urn:oasis:names:tc:opendocument:xmlns:${name}:1.0"`)
  .concat(
    'xmlns:number="urn:oasis:names:tc:opendocument:xmlns:datastyle:1.0" xmlns:of="urn:oasis:names:tc:opendocument:xmlns:of:1.2"',
  );
const DATE_STYLE = `<office:automatic-styles><number:date-style style:name="dmy"><number:day/><number:text>/</number:text>
  <number:month/><number:text>/</number:text><number:year/></number:date-style>
  <style:style style:name="date" style:family="table-cell" style:data-style-name="dmy"/></office:automatic-styles>`;

function cell(value) {
  if (typeof value === "number") return `<table:table-cell office:value-type="float" office:value="${value}"/>`;
  if (value instanceof Date) {
    return `<table:table-cell table:style-name="date" office:value-type="date" office:date-value="${value.toISOString().slice(0, 10)}"/>`;
  }
  if (value.startsWith("=")) return `<table:table-cell table:formula="of:${value}"/>`;
  return `<table:table-cell office:value-type="string"><text:p>${value}</text:p></table:table-cell>`;
}

/** An upload of these sheets, each a list of rows of texts, numbers, dates and formulas. */
export function workbook(sheets, ending = "xlsx") {
  const row = (cells) => `<table:table-row>${cells.map(cell).join("")}</table:table-row>`;
  const tables = Object.entries(sheets).map(
    ([name, rows]) => `<table:table table:name="${name}">${rows.map(row).join("")}</table:table>`,
  );
  const folder = mkdtempSync(`${tmpdir()}/waybill-workbook-`);
  try {
    writeFileSync(
      `${folder}/book.fods`,
      `<?xml version="1.0" encoding="UTF-8"?>
      <office:document ${NAMESPACES.join(" ")} office:version="1.3" office:mimetype="application/vnd.oasis.opendocument.spreadsheet">
      ${DATE_STYLE}<office:body><office:spreadsheet>${tables.join("")}</office:spreadsheet></office:body></office:document>`,
    );
    const profile = `-env:UserInstallation=file://${folder}/profile`;
    execFileSync("soffice", [profile, "--headless", "--convert-to", ending, "book.fods"], {
      cwd: folder,
      stdio: "pipe",
    });
    return {
      name: `book.${ending}`,
      mimeType: "application/octet-stream",
      buffer: readFileSync(`${folder}/book.${ending}`),
    };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** The XML of a workbook's cells and texts. */
export function cellsOf(input) {
  const unpack = `import io, sys, zipfile
book = zipfile.ZipFile(io.BytesIO(sys.stdin.buffer.read()))
sys.stdout.buffer.write(b"".join(book.read(part) for part in book.namelist() if "sheets/" in part or "Strings" in part))`;
  return execFileSync("python3", ["-c", unpack], { input, encoding: "utf8" });
}
