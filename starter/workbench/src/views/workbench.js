import { h } from "../dom.js";
import { feedStage } from "./feeds.js";
import { icon } from "./icons.js";
import { callout } from "./parts.js";
import { recent } from "./recent.js";
import { start } from "./start.js";
import { taskView } from "./task.js";

/** @param {import("../store.js").Store} store */
export function workbench(store) {
  const { t, watch, staged } = store;
  const feed = store.feeds.current;
  if (store.failure) {
    return h(
      "div.alone",
      {},
      callout("bad", store.words(store.failure), null, h("button", { onclick: () => store.identify() }, t.tryAgain)),
    );
  }
  if (!store.me) return h("p.alone.muted", { role: "status" }, t.loading);
  const notice = store.notice || staged.notice;
  const dismiss = () => store.set(() => (store.notice = staged.notice = ""));
  const stage = feed ? feedStage(store, staged, feed) : watch ? taskView(store, watch) : start(store);
  return h(
    "div.workbench",
    { lang: t.locale, class: (watch || feed) && "watching" },
    h("button.primary.new", { onclick: () => store.beginAnew() }, icon("plus"), t.newTask),
    h("div.stage", { key: staged.watch?.id ?? feed?.name }, stage),
    recent(store),
    notice &&
      h(
        "div.toast",
        {},
        callout(
          "bad",
          notice,
          null,
          h("button.quiet.square", { "aria-label": t.close, onclick: dismiss }, icon("cross")),
        ),
      ),
  );
}
