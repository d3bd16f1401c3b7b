// The OpenAPI document, as a page.

import { SERVER } from "./api.js";
import { h, patch } from "./dom.js";
import { brand } from "./views/parts.js";

/**
 * @typedef {{ $ref?: string, type?: string | string[], format?: string, enum?: string[], oneOf?: Schema[],
 *   items?: Schema, description?: string, required?: string[], properties?: Record<string, Schema> }} Schema
 * @typedef {{ description?: string, content?: Record<string, { schema?: Schema }> }} Body
 * @typedef {{ name: string, in: string, required: boolean, description?: string, schema: Schema }} Parameter
 * @typedef {{ tags: string[], summary: string, description?: string, parameters?: Parameter[], requestBody?: Body,
 *   responses: Record<string, Body> }} Operation
 * @typedef {import("./dom.js").Child} Child
 */

/** @type {{ info: { version: string }, paths: Record<string, Record<string, Operation>>, components: { schemas: Record<string, Schema> } }} */
const api = await (await fetch(`${SERVER}openapi.json`)).json();

const prose = (text = "") => text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));

/** @param {Schema} [schema] @returns {Child} */
function typeOf(schema = {}) {
  const name = schema.$ref?.split("/").pop();
  if (name) return h("a", { href: `#${name}` }, name);
  if (schema.items) return ["array of ", typeOf(schema.items)];
  if (schema.oneOf) return schema.oneOf.map((one, index) => [index > 0 && " or ", typeOf(one)]);
  return schema.format === "binary" ? "bytes" : [schema.type ?? "any"].flat().join(" or ");
}

/** @param {[string, Child, string | undefined][]} rows */
function table(rows) {
  const row = (/** @type {typeof rows[0]} */ [name, type, meaning]) =>
    h("tr", {}, h("th", { scope: "row" }, h("code", {}, name)), h("td.muted", {}, type), h("td", {}, prose(meaning)));
  return rows.length > 0 && h("table", {}, h("tbody", {}, rows.map(row)));
}

/** @param {Body} body */
const contentOf = (body) =>
  Object.entries(body.content ?? {}).map(([media, { schema }]) => (schema ? typeOf(schema) : media));

/** @param {{ path: string, method: string } & Operation} operation */
function route({ path, method, summary, description, parameters = [], requestBody, responses }) {
  return h(
    "details.card",
    {},
    h(
      "summary",
      {},
      h("span.pill", { class: method === "get" ? "info" : "good" }, method.toUpperCase()),
      h("code", {}, path),
      h("span.muted", {}, summary),
    ),
    description && h("p", {}, prose(description)),
    table(parameters.map((given) => [given.name, [typeOf(given.schema), ` in the ${given.in}`], given.description])),
    requestBody && h("p", {}, `The body is ${Object.keys(requestBody.content ?? {})}: `, contentOf(requestBody)),
    h("h3", {}, "Answers"),
    table(Object.entries(responses).map(([status, body]) => [status, contentOf(body), body.description])),
  );
}

/** @param {[string, Schema]} named */
function model([name, schema]) {
  const fields = Object.entries(schema.properties ?? {});
  return h(
    "section.card",
    { id: name },
    h("h3", {}, name),
    h("p.muted", {}, prose(schema.description)),
    schema.enum &&
      h(
        "p",
        {},
        schema.enum.map((word) => [h("code", {}, word), " "]),
      ),
    table(
      fields.map(([field, value]) => [
        field,
        typeOf(value),
        value.description ?? value.oneOf?.find((one) => one.description)?.description,
      ]),
    ),
  );
}

const operations = Object.entries(api.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, operation]) => ({ path, method, ...operation })),
);
document.title = "Waybill API";
document.documentElement.style.colorScheme = localStorage.getItem("waybill.theme") ?? "";
patch(
  /** @type {Element} */ (document.getElementById("page")),
  h("header.bar", {}, brand(), h("a.button.quiet", { href: "openapi.json" }, "openapi.json")),
  h(
    "main.reference",
    {},
    h("h1", {}, `HTTP API ${api.info.version}`),
    h("p.muted", {}, prose("Send `Authorization: Bearer TOKEN` with every request.")),
    [...new Set(operations.map(({ tags }) => tags[0]))].map((tag) => [
      h("h2", {}, tag),
      operations.filter(({ tags }) => tags[0] === tag).map(route),
    ]),
    h("h2", {}, "Objects"),
    Object.entries(api.components.schemas).map(model),
  ),
);
