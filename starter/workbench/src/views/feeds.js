// The list of feeds, and the open one: what holds it up, what waits, and its last files.

import { h } from "../dom.js";
import { dialog } from "./actions.js";
import { action, callout, heading, table } from "./parts.js";
import { start } from "./start.js";
import { taskView } from "./task.js";

/** @typedef {import("../store.js").Store} Store */

/** @type {Record<FeedFile["outcome"], import("./parts.js").Tone>} */
const TONES = {
  taken: "info",
  loaded: "good",
  repeated: "plain",
  renamed: "plain",
  replaced: "plain",
  held: "warn",
  skipped: "plain",
};

/** @param {Store} store @param {Feed} feed */
function pill({ t }, feed) {
  if (feed.obstacles.length > 0) return h("span.pill.dotted.bad", {}, t.feed.stuck);
  if (feed.late_since) return h("span.pill.dotted.warn", {}, t.feed.late);
  if (feed.outage || !feed.looked_at) return h("span.pill.dotted.plain", {}, t.feed.unseen);
  const isBusy = feed.waiting_count > 0 || feed.files.some(({ outcome }) => outcome === "taken");
  return h("span.pill.dotted", { class: isBusy ? "info" : "good" }, isBusy ? t.feed.busy : t.feed.upToDate);
}

/** @param {Store} store */
export function feedList(store) {
  const { t, feeds } = store;
  const entry = (/** @type {Feed} */ feed) =>
    h(
      "button.entry",
      { "aria-current": feed === feeds.current && "true", onclick: () => feeds.open(feed.name) },
      h("bdi.name", {}, feed.title),
      pill(store, feed),
    );
  const entries = feeds.all.map((feed) => h("li", {}, entry(feed)));
  return entries.length > 0 && h("ul.feeds", { "aria-label": t.feed.all }, entries);
}

/** @param {Store} store @param {Store} inner the feed's own @param {Feed} feed */
export function feedStage(store, inner, feed) {
  const { t } = store;
  if (inner.failure) return callout("bad", inner.words(inner.failure));
  if (!inner.me) return h("p.alone.muted", { role: "status" }, t.loading);
  if (!inner.watch && !inner.draft?.corrected) return overview(store, inner, feed);
  return [
    h("div", {}, h("button.link", { onclick: () => inner.beginAnew() }, t.feed.backTo(feed.title))),
    inner.watch ? taskView(inner, inner.watch) : start(inner),
  ];
}

/** @param {Store} store @param {Store} inner @param {Feed} feed */
function overview(store, inner, feed) {
  const { t, feeds } = store;
  const doubt = (/** @type {string | null} */ file) => store.set(() => (feeds.doubted = file));
  const obstacle = (/** @type {Obstacle} */ { code, file, task_id: id, message }) =>
    callout("bad", file ?? t.feed.stuck, code === "trouble" ? message : t.feed.obstacles[code], [
      id !== null && h("button.primary", { onclick: () => inner.open(id) }, t.feed.openFile),
      file !== null && h("button", { onclick: () => doubt(file) }, t.feed.skip),
    ]);
  const stuck = new Set(feed.obstacles.map(({ file }) => file));
  const row = (/** @type {FeedFile} */ { name, outcome, task_id: id, came_at }) => {
    const isStuck = outcome === "taken" && stuck.has(name);
    const state = isStuck ? t.feed.stuck : t.feed.outcomes[outcome];
    const cells = [
      id === null ? h("bdi", {}, name) : h("button.link", { onclick: () => inner.open(id) }, h("bdi", {}, name)),
      h("span.pill", { class: isStuck ? "bad" : TONES[outcome] }, state),
      h("time", { datetime: came_at }, t.when(came_at)),
    ];
    return h(
      "tr",
      {},
      cells.map((cell) => h("td", {}, cell)),
    );
  };
  const { doubted } = feeds;
  return [
    h(
      "header.spread",
      {},
      h(
        "div.words",
        {},
        h("div.title", {}, heading(inner, feed.title), h("span", { role: "status" }, pill(store, feed))),
        feed.looked_at && h("p.muted.small", {}, t.feed.lookedAt(t.time(feed.looked_at))),
      ),
      h(
        "div.actions",
        {},
        action(store, "look", "", () => feeds.look(feed.name), t.feed.look),
      ),
    ),
    feed.obstacles.map(obstacle),
    feed.late_since && callout("warn", t.feed.lateSince(t.time(feed.late_since))),
    feed.outage && callout("warn", t.feed.outage, feed.outage),
    feed.waiting_count > 0 &&
      h(
        "section.card.section",
        {},
        h("h2", {}, t.feed.waiting(t.count(feed.waiting_count))),
        h(
          "ul.waiting",
          {},
          feed.waiting.map((name) => h("li", {}, h("bdi", {}, name))),
        ),
      ),
    h(
      "section.card.files",
      {},
      h("div.section", {}, h("h2", {}, t.feed.lastFiles), feed.files.length === 0 && h("p.muted", {}, t.feed.noFiles)),
      feed.files.length > 0 && table(t.feed.headers, feed.files.map(row)),
    ),
    doubted !== null &&
      dialog(t.feed.skipQuestion(doubted), [t.feed.skipConsequence], [t.keep, t.feed.skip], (isYes) =>
        isYes ? feeds.skip(feed.name, doubted) : doubt(null),
      ),
  ];
}
