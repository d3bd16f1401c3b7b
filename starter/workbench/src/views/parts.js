// What several views share.

import { SERVER } from "../api.js";
import { h } from "../dom.js";
import { among } from "../text/text.js";
import { whole, willHold, writes } from "../totals.js";
import { icon } from "./icons.js";

/** @typedef {import("../store.js").Store} Store */
/** @typedef {import("../dom.js").Child} Child */
/** @typedef {"good" | "warn" | "bad" | "info" | "plain"} Tone */

/** @type {Record<Status | "confirmation" | "paused" | "undone" | "partly_undone", Tone>} */
const TONES = {
  queued: "plain",
  running: "info",
  confirmation: "info",
  paused: "plain",
  cancel_requested: "plain",
  succeeded: "good",
  partial_failed: "warn",
  failed: "bad",
  cancelled: "plain",
  undone: "plain",
  partly_undone: "warn",
};

export const brand = () =>
  h("a.brand", { href: SERVER }, h("img", { src: `${SERVER}workbench/icon.svg`, alt: "" }), "Waybill");

/** How its whole import stands. @param {Store} store @param {Task} own */
export function statusPill({ t, watch }, own) {
  const task = watch?.id === own.id ? watch.totals(own) : whole(own);
  const undone = task.undone > 0 && (task.undone < writes(task) ? "partly_undone" : "undone");
  const state = undone || (task.hold ?? task.status);
  return h("span.pill.dotted", { class: `${TONES[state]} ${state}` }, t.status[state]);
}

/** @param {Store} store @param {Task} task */
export function kindTitle(store, task) {
  return task.input_mode === "receipts" ? store.t.undo : (store.kindOf(task)?.title ?? task.kind);
}

/** A task's file, or its kind if it has none. @param {Store} store @param {Task} task */
export const taskTitle = (store, task) => (task.input_mode === "none" ? kindTitle(store, task) : task.source_name);

/** @param {Tone} tone @param {string} title @param {Child} [body] @param {Child} [actions] */
export function callout(tone, title, body, actions) {
  const sign = /** @type {const} */ ({ good: "done", warn: "alert", bad: "alert", info: "clock", plain: "info" })[tone];
  return h(
    "div.callout",
    { class: tone, role: tone === "bad" && "alert" },
    icon(sign),
    h(
      "div.words",
      {},
      h("strong.sentence", {}, title),
      body && h("div", { class: typeof body === "string" && "sentence" }, body),
    ),
    actions && h("div.actions", {}, actions),
  );
}

/**
 * A button that shows when its request is under way. It is not disabled then, which would lose the focus.
 * @param {Store} store @param {string} name @param {string} look @param {() => unknown} act @param {Child[]} content
 */
export function action(store, name, look, act, ...content) {
  const onclick = once(act);
  return h("button", { type: "button", class: look, "aria-busy": store.busy.has(name) && "true", onclick }, content);
}

/** The second half of a double click would meet whatever button has taken the first one's place. @param {() => unknown} act */
const once = (act) => (/** @type {MouseEvent} */ event) => event.detail > 1 || act();

/**
 * Sends all that has been changed on the page.
 * @param {Store} store @param {import("../watch.js").Watch} watch @param {Task} task
 * @param {string} writing its label if no preview follows
 */
export function reviseButton(store, watch, task, writing) {
  const [isBusy, onclick] = [store.busy.has("revise"), once(() => store.revise(watch, task))];
  const label = willHold(task) ? store.t.checkAgain : writing;
  const state = { "aria-busy": isBusy && "true", "aria-disabled": !watch.hasChanges && "true" };
  return h("button.primary", { ...state, onclick }, icon("repeat"), label);
}

/** @param {Store} store @param {string} path @param {string} label */
export const download = (store, path, label, look = "") =>
  action(store, path, look, () => store.save(path), icon("download"), label);

/** A view's title, which takes the focus when the user comes to it. @param {Store} store @param {string} title */
export function heading(store, title) {
  const mounted = (/** @type {HTMLElement} */ element) => store.hasMoved && element.focus();
  return h("h1", { tabindex: -1, mounted }, h("bdi", {}, title));
}

/** @param {string} label @param {string} value @param {Tone | false} [tone] */
export const figure = (label, value, tone) => h("div.figure", { class: tone }, h("dt", {}, label), h("dd", {}, value));

/**
 * One of several, side by side.
 * @template {string} T
 * @param {[T, Child][]} choices @param {T | undefined} chosen @param {(choice: T) => void} choose
 */
export function tabs(choices, chosen, choose) {
  const tab = (/** @type {[T, Child]} */ [name, label]) =>
    h("button", { type: "button", "aria-pressed": String(name === chosen), onclick: () => choose(name) }, label);
  return h("div.tabs", {}, choices.map(tab));
}

/** @param {string} label @param {[number, Tone][]} shares each from 0 to 1; with none, the end is not known */
export function meter(label, shares) {
  const now = shares.length > 0 ? Math.round(100 * shares.reduce((sum, [share]) => sum + share, 0)) : null;
  const part = (/** @type {[number, Tone]} */ [share, tone]) =>
    h("span", { class: tone, hidden: !share, style: `width: ${100 * share}%` });
  return h(
    "div.meter",
    { class: now === null && "endless", role: "progressbar", "aria-label": label, "aria-valuenow": now },
    shares.map(part),
  );
}

/** @param {string[]} headers @param {Child[]} rows */
export const table = (headers, rows, look = "") =>
  h(
    "table",
    { class: look },
    h(
      "thead",
      {},
      h(
        "tr",
        {},
        headers.map((name) => h("th", { scope: "col" }, name)),
      ),
    ),
    h("tbody", {}, rows),
  );

/** @param {Store["t"]} t @param {string} name an option's or a parameter's */
export const fieldName = (t, name) => among(t.fields, name) ?? name.replaceAll("_", " ");

/** Named values, such as a task's parameters. @param {Store} store @param {string} title @param {object} values */
export function pairs({ t }, title, values) {
  const pair = (/** @type {[string, unknown]} */ [name, value]) =>
    h(
      "div",
      {},
      h("dt.sentence", {}, fieldName(t, name)),
      h("dd", {}, h("bdi", {}, typeof value === "string" ? value : JSON.stringify(value))),
    );
  const entries = Object.entries(values);
  return entries.length > 0 && h("section.card.section", {}, h("h2", {}, title), h("dl.pairs", {}, entries.map(pair)));
}
