// The controls of a draft.

import { h, withValue } from "../dom.js";
import { icon } from "./icons.js";
import { callout, fieldName, meter } from "./parts.js";

/** @typedef {import("../store.js").Store} Store */
/** @typedef {import("../draft.js").Draft} Draft */

/** @type {Record<string, string[] | undefined>} */
export const READING_CHOICES = {
  encoding: ["utf-8", "gbk", "big5", "shift_jis", "euc-kr", "windows-1252", "windows-1250", "windows-1251", "utf-16le"],
  separator: [",", ";", "tab", "|"],
  quote: ["double", "single", "none"],
  escape: ["double", "backslash"],
  round: ["true", "false"],
  absent: ["erase", "keep"],
  date_order: ["dmy", "mdy"],
  decimal: ["point", "comma"],
};
const TYPES = {
  text: "text",
  boolean: "text",
  integer: "number",
  number: "number",
  date: "date",
  timestamp: "datetime-local",
};

/** @param {string} name @returns {Param} */
export const optional = (name) => ({ name, type: "text", required: false, identifying: false, default: null });

/** @param {Kind} kind */
export const isExport = (kind) => !kind.has_items && !kind.is_job && kind.params.some(({ name }) => name === "format");

/**
 * @param {Store} store @param {Draft} draft @param {Param} param
 * @param {string} [unset] what an empty value means
 */
export function field(store, draft, param, unset) {
  const { t } = store;
  const { name, type, required } = param;
  let choices;
  if (type === "boolean") choices = ["true", "false"];
  else if (name === "format" && isExport(draft.kind)) choices = ["xlsx", "csv", "tsv", "json", "jsonl", "parquet"];
  else if (draft.kind.input === "file" && Object.hasOwn(READING_CHOICES, name)) choices = READING_CHOICES[name];
  const empty = param.default === null ? unset : String(param.default);
  const oninput = withValue((value) => store.set(() => (draft.values[name] = value)));
  const common = { name, required, value: draft.values[name] ?? "", oninput };
  const control = choices
    ? select(t, common, choices, empty ?? (required ? t.choose : t.automatic))
    : h("input", { type: TYPES[type], step: type === "number" && "any", placeholder: empty, ...common });
  return labelled(t, name, control);
}

/** @param {Store["t"]} t @param {string} name an option's or a parameter's @param {import("../dom.js").View} control */
export const labelled = (t, name, control) => h("label.field", {}, h("span", {}, fieldName(t, name)), control);

/** A value that the list lacks is added to it. @param {Store["t"]} t @param {{ value: string } & import("../dom.js").Props} props @param {string[]} choices @param {string} empty */
export function select(t, props, choices, empty) {
  const words = new Map(Object.entries({ ...t.choices, "": empty }));
  const option = (/** @type {string} */ value) => h("option", { value }, words.get(value) ?? value);
  return h("select", props, [...new Set(["", ...choices, props.value])].map(option));
}

/** An option that is turned on elsewhere stays on. @param {Store} store @param {Draft} draft @param {"confirm" | "undoable"} name */
export function toggle(store, draft, name) {
  const isFixed = draft.isFixed(name);
  const onchange = () => store.set(() => (draft[name] = !draft[name]));
  return h(
    "label.toggle",
    {},
    h("input", { type: "checkbox", role: "switch", checked: draft[name] || isFixed, disabled: isFixed, onchange }),
    h("span", {}, h("strong", {}, store.t[name]), h("span.muted.small", {}, store.t[`${name}Hint`])),
  );
}

/** @param {Store} store @param {Draft} draft */
export function dropZone(store, draft) {
  const [{ t }, { kind, file }] = [store, draft];
  const choose = (/** @type {FileList | null | undefined} */ files) =>
    files?.[0] && store.set(() => draft.choose(files[0], t));
  /** @param {DragEvent} event */
  const ondrag = (event) => {
    event.preventDefault();
    /** @type {Element} */ (event.currentTarget).toggleAttribute("data-over", event.type === "dragover");
    if (event.type === "drop") choose(event.dataTransfer?.files);
  };
  /** Emptied, so that the same file can be chosen again once it is fixed. @param {{ target: HTMLInputElement }} event */
  const onchange = ({ target }) => {
    choose(target.files);
    target.value = "";
  };
  const endings = kind.extensions.map((ending) => `.${ending}`).join(", ");
  const takesTables =
    kind.params.some(({ reading }) => reading) ||
    ["xlsx", "ods", "csv", "json"].every((ending) => kind.extensions.includes(ending));
  const types = takesTables ? t.anyTable : endings || t.anyFile;
  return h(
    "label.drop",
    { class: file && "filled", ondragover: ondrag, ondragleave: ondrag, ondrop: ondrag },
    h("input.unseen", { type: "file", accept: endings || null, onchange }),
    h("span.badge", {}, icon(file ? "file" : "upload")),
    h(
      "span.words",
      {},
      h("strong", {}, h("bdi", {}, file?.name ?? t.drop)),
      h("span.muted.small", {}, file ? t.bytes(file.size) : `${types} · ${t.upTo(t.bytes(kind.max_bytes ?? 0))}`),
    ),
    file && h("span.link", {}, t.replace),
  );
}

/** A form's last row: its error, and its button or its upload. @param {Store} store @param {Draft} draft @param {string} label */
export function sendRow(store, draft, label) {
  const { t } = store;
  const sent = draft.file && draft.sent;
  return h(
    "div.send",
    {},
    draft.error && callout("bad", draft.error),
    sent !== null &&
      h(
        "div.upload",
        {},
        h("span.small", {}, draft.isStopping ? t.stopping : `${t.sending} · ${Math.floor(100 * sent)}%`),
        meter(t.sending, [[sent, "info"]]),
      ),
    sent !== null && h("button", { type: "button", onclick: () => store.set(() => draft.stop()) }, t.stop),
    h("button.primary", { "aria-busy": draft.sent !== null && "true" }, label),
  );
}
