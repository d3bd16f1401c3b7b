// A file that did not fit: the user says how to read it, and sends it again.

import { h, instead, withValue } from "../dom.js";
import { dropZone, field, optional, sendRow } from "./fields.js";
import { table } from "./parts.js";

/** @typedef {import("../store.js").Store} Store */
/** @typedef {import("../draft.js").Draft} Draft */

const [AUTOMATIC, COLUMN] = ["", "column:"];

/** @param {Store} store @param {Draft} draft @param {Task} task */
export function fix(store, draft, task) {
  const { t } = store;
  const { code = "", sheets, ...data } = task.error_data ?? {};
  const title = new Map(Object.entries(t.fixTitles)).get(code) ?? t.fixTitle;
  const choice = () =>
    h("div.fields", {}, field(store, draft, { ...optional(code), required: true }, { choices: sheets }));
  return h(
    "form.card.decision",
    { onsubmit: instead(() => store.submit(draft)) },
    h(
      "div.section",
      {},
      h("div.words", {}, h("h2", {}, title), h("p.muted", {}, t.fixLead)),
      code === "headers" ? needed(store, draft, data.missing ?? []) : choice(),
      h("details", {}, h("summary", {}, t.why), h("p.muted.sentence", {}, task.error?.message)),
    ),
    code === "headers" && mapping(store, draft, data.found ?? [], data.columns ?? []),
    h("div.section", {}, dropZone(store, draft)),
    sendRow(store, draft, t.sendAgain),
  );
}

/** @param {Store} store @param {Draft} draft @param {string[]} missing */
function needed({ t }, draft, missing) {
  const chosen = [...draft.headers.values()];
  const chip = (/** @type {string} */ column) =>
    h("span.pill", { class: chosen.includes(column) ? "good" : "bad" }, chosen.includes(column) && "✓ ", column);
  return missing.length > 0 && h("p.chips", {}, t.stillNeeded, missing.map(chip));
}

/** @param {Store} store @param {Draft} draft @param {string[]} found @param {string[]} columns */
function mapping(store, { headers }, found, columns) {
  const { t } = store;
  const row = (/** @type {string} */ header) => {
    const oninput = withValue((value) =>
      store.set(() => (value === AUTOMATIC ? headers.delete(header) : headers.set(header, value.slice(COLUMN.length)))),
    );
    const value = headers.has(header) ? COLUMN + headers.get(header) : AUTOMATIC;
    return h(
      "tr",
      {},
      h("td", {}, h("bdi", {}, header)),
      h(
        "td",
        {},
        h(
          "select",
          { "aria-label": header, value, oninput },
          h("option", { value: AUTOMATIC }, t.automatic),
          h("option", { value: COLUMN }, t.leaveOut),
          columns.map((column) => h("option", { value: COLUMN + column }, column)),
        ),
      ),
    );
  };
  return table([t.header, t.column], [...new Set(found)].map(row), "mapping");
}
