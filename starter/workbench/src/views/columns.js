// How a task's file is read: its headers with their columns, its first rows, and the options that change them.

import { h, withValue } from "../dom.js";
import { READING_CHOICES, labelled, select } from "./fields.js";
import { callout, reviseButton, table } from "./parts.js";

/** @typedef {import("../store.js").Store} Store */
/** @typedef {import("../reading.js").Reading} Reading */

const RARE = [
  "decimal",
  "time_zone",
  "date_format",
  "separator",
  "widths",
  "quote",
  "escape",
  "null",
  "round",
  "entry",
  "record",
];

/** @param {Store} store @param {import("../watch.js").Watch} watch @param {Task} task */
export function columns(store, watch, task) {
  const [{ t }, { reading }] = [store, watch];
  if (!reading?.outline) return null;
  const { outline } = reading;
  const isOpen = outline.options.length > 0;
  if (!isOpen && task.hold === null) return null;
  const problem = reading.error || outline.error?.message;
  const filled = new Set(outline.headers.map(({ column }) => column));
  const lacking = outline.headers.length > 0 ? outline.columns.filter((it) => it.required && !filled.has(it.name)) : [];
  const { offer } = reading;
  return h(
    "section.card.columns",
    { "aria-label": t.columnsTitle, class: task.error?.option && "decision", "aria-busy": String(reading.isLoading) },
    h(
      "fieldset",
      { disabled: !isOpen },
      h(
        "div.section",
        {},
        h("div.words", {}, h("h2", {}, t.columnsTitle), isOpen && h("p.muted", {}, t.columnsLead)),
        options(store, reading, outline, task),
        offer &&
          callout(
            "info",
            t.mappingOffer(`#${offer.task_id}`),
            null,
            h("button", { onclick: () => reading.useMapping(offer.headers) }, t.useMapping),
          ),
        reading.mayLackHeader &&
          !reading.isHeadless &&
          "header_row" in outline.reading &&
          callout("warn", t.mayLackHeader),
        lacking.length > 0
          ? h(
              "p.chips",
              { role: "status" },
              t.stillNeeded,
              lacking.map(({ name }) => h("span.pill.bad", {}, name)),
            )
          : problem && callout("warn", problem),
      ),
      outline.headers.length > 0 && mapping(store, reading, outline),
    ),
    outline.sample.rows.length > 0 && sample(store, outline.sample),
    reading.hasChanges &&
      h(
        "div.send",
        {},
        h("button", { onclick: () => reading.reset() }, t.discardChanges),
        reviseButton(store, watch, task, t.importWithChanges),
      ),
  );
}

/** @param {Store} store @param {Reading} reading @param {Outline} outline @param {Task} task */
function options({ t }, reading, outline, task) {
  const control = (/** @type {string} */ name) => {
    const [value, change] = [reading.value(name), withValue((value) => reading.set(name, value))];
    const found = String(outline.reading[name] ?? "");
    if (name === "sheet") {
      const sheets = outline.sheets.map((sheet) => h("option", { value: sheet }, sheet));
      return labelled(t, name, h("select", { value: found, oninput: change }, sheets));
    }
    const choices = READING_CHOICES[name];
    if (choices) return labelled(t, name, select(t, { value, oninput: change }, choices, t.automatic));
    // Set only when it changes, so that live updates leave a half-typed value alone.
    const mounted = (/** @type {HTMLInputElement} */ input) => (input.value = value);
    const isRow = name === "header_row";
    const props = { type: isRow ? "number" : "text", min: isRow && 1, disabled: isRow && reading.isHeadless };
    return labelled(t, name, h("input", { ...props, key: value, mounted, placeholder: found, onchange: change }));
  };
  const isWorkbook = outline.sheets.length > 0;
  const hasRows = "header_row" in outline.reading || reading.isHeadless;
  const asked = RARE.filter((name) => [outline.error?.option, task.error?.option].includes(name));
  const usual = [isWorkbook ? "sheet" : "encoding", hasRows ? "header_row" : "", "date_order", ...asked];
  const controls = (/** @type {string[]} */ names) =>
    names.filter((name) => outline.options.includes(name)).map(control);
  const onchange = () => reading.setHeadless(!reading.isHeadless);
  return (
    outline.options.length > 0 && [
      h("div.fields", {}, controls(usual)),
      hasRows &&
        h(
          "label.toggle",
          {},
          h("input", { type: "checkbox", role: "switch", checked: reading.isHeadless, onchange }),
          h("span", {}, h("strong", {}, t.noHeader)),
        ),
      h(
        "details",
        {},
        h("summary", {}, t.moreOptions),
        h("div.fields", {}, controls(RARE.filter((name) => !asked.includes(name)))),
      ),
    ]
  );
}

/** @param {Store} store @param {Reading} reading @param {Outline} outline */
function mapping({ t }, reading, { headers, columns }) {
  const row = (/** @type {Header} */ header) => {
    const { text, letter, column, samples } = header;
    const isRival = column !== null && headers.some((other) => other !== header && other.column === column);
    const choice = (/** @type {Column} */ { name, required }) =>
      h("option", { value: name }, required ? `${name} *` : name);
    const props = {
      "aria-label": header.header === text ? text : `${text} ${letter}`.trim(),
      "aria-invalid": isRival && "true",
      value: reading.columnOf(header),
      oninput: withValue((chosen) => reading.map(header, chosen)),
    };
    return h(
      "tr",
      { class: column === null && "unread" },
      h("td", {}, h("span.letter", {}, letter), !reading.isHeadless && h("bdi", {}, text)),
      h(
        "td.samples",
        {},
        samples.map((value) => h("bdi", {}, value)),
      ),
      h("td", {}, h("select", props, h("option", { value: "" }, t.leftOut), columns.map(choice))),
    );
  };
  const shown = headers.filter(({ text, samples }) => text || samples.length > 0);
  return table([t.header, t.samples, t.column], shown.map(row), "mapping");
}

/** @param {Store} store @param {Outline["sample"]} sample */
function sample({ t }, { columns, rows }) {
  const cell = (/** @type {Stored} */ { is, text = "" }) =>
    h(
      "td",
      {},
      is === "value" || is === "failed" ? h("bdi", { class: is }, text || t.empty) : h("em.muted", {}, t.stored[is]),
    );
  const row = (/** @type {typeof rows[0]} */ { item_no, values }) =>
    h("tr", {}, h("td.number", {}, String(item_no)), values.map(cell));
  return [
    h("div.section", {}, h("h3.muted.small.sample", {}, t.firstRows)),
    h(
      "div.first-rows",
      { tabindex: 0, role: "group", "aria-label": t.firstRows },
      table([t.row, ...columns], rows.map(row)),
    ),
  ];
}
