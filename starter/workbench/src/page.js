// The page that `waybill serve` shows: signing in, language and theme, around the element.

import { Api, SERVER, isUnauthorized } from "./api.js";
import { h, instead, patch, withValue } from "./dom.js";
import "./element.js";
import { text } from "./text/text.js";
import { icon } from "./views/icons.js";
import { brand, callout } from "./views/parts.js";

/** @typedef {"" | "wrongToken" | "signedOut" | "unreachable"} Trouble */

const root = document.documentElement;
const state = {
  /** Kept for this tab alone. */
  token: sessionStorage.getItem("waybill.token"),
  /** Undefined until the server has been asked. @type {Caller | null | undefined} */
  me: undefined,
  /** Whether the workbench is kept out of sight, with what is filled in, until somebody signs in again. */
  isSuspended: false,
  /** The token that could not be checked, since the server does not answer. @type {{ token: string | null } | null} */
  unchecked: null,
  typed: "",
  /** @type {Trouble} */
  error: "",
  t: text(localStorage.getItem("waybill.language") ?? navigator.language),
  theme: localStorage.getItem("waybill.theme"),
};
const fragment = () => new URLSearchParams(location.hash.slice(1));

/** With no token it still asks, since a host may know its user by a cookie. @param {string | null} token */
async function signIn(token) {
  try {
    state.me = await new Api(SERVER, () => token).get("/me");
    Object.assign(state, { token, typed: "", error: "", isSuspended: false, unchecked: null });
    if (token) sessionStorage.setItem("waybill.token", token);
    render();
  } catch (error) {
    if (isUnauthorized(error)) return signOut(token ? "wrongToken" : "");
    if (state.me === null) state.error = "unreachable";
    else state.unchecked = { token };
    render();
  }
}

/** @param {Trouble} error */
function signOut(error) {
  Object.assign(state, { me: null, token: null, error, unchecked: null });
  sessionStorage.removeItem("waybill.token");
  render();
}

/** A token in the address is taken out of it, so that no copied link holds one. */
function arrive() {
  const token = fragment().get("token");
  if (token) history.replaceState(null, "", location.pathname);
  if (token || state.me === undefined) void signIn(token ?? state.token);
  render();
}

function bar() {
  const { t, me, theme } = state;
  const isDark = theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  const other = text(t.language === "en" ? "zh" : "en");
  const switchLanguage = () => {
    localStorage.setItem("waybill.language", (state.t = other).language);
    render();
  };
  const switchTheme = () => {
    localStorage.setItem("waybill.theme", (state.theme = isDark ? "light" : "dark"));
    render();
  };
  const leave = () => {
    history.replaceState(null, "", location.pathname);
    state.isSuspended = false;
    signOut("");
  };
  const themeName = isDark ? t.lightTheme : t.darkTheme;
  return h(
    "header.bar",
    {},
    brand(),
    h("a.button.quiet.wide", { href: `${SERVER}docs` }, "API"),
    h("button.quiet", { lang: other.locale, onclick: switchLanguage }, other.name),
    h(
      "button.quiet.square",
      { "aria-label": themeName, title: themeName, onclick: switchTheme },
      icon(isDark ? "sun" : "moon"),
    ),
    me &&
      h(
        "span.who.wide",
        {},
        h("span.avatar", { "aria-hidden": "true" }, [...me.id][0].toUpperCase()),
        h("bdi", {}, me.id),
      ),
    me &&
      state.token &&
      h("button.quiet.square", { "aria-label": t.signOut, title: t.signOut, onclick: leave }, icon("leave")),
  );
}

function signInForm() {
  const { t, error } = state;
  const oninput = withValue((typed) => (state.typed = typed));
  const submit = async () => {
    await signIn(state.typed.trim());
    if (state.me) /** @type {HTMLElement | null} */ (document.querySelector("waybill-workbench"))?.focus();
  };
  return h(
    "form.card.sign-in",
    { onsubmit: instead(submit) },
    h("h1", {}, t.signInTitle),
    h("p.muted", {}, t.signInLead),
    h(
      "label.field",
      {},
      h("span", {}, t.token),
      h("input", { type: "password", required: true, autocomplete: "current-password", value: state.typed, oninput }),
    ),
    error && callout("bad", t[error]),
    h("button.primary", {}, t.signIn),
    h("p.muted.small", {}, t.signInHint, " ", h("code", {}, "waybill user add NAME")),
  );
}

function checkAgain() {
  if (state.unchecked) void signIn(state.unchecked.token);
}

function render() {
  const { t, me, token } = state;
  root.lang = t.locale;
  root.style.colorScheme = state.theme ?? "";
  const tryAgain = h("button", { onclick: checkAgain }, t.tryAgain);
  const content = [
    (me || state.isSuspended) &&
      h("waybill-workbench", { hidden: !me, token, lang: t.locale, task: fragment().get("task") }),
    me === null && signInForm(),
    !me &&
      state.unchecked &&
      h("div.outage", {}, h("h1", {}, t.outageTitle), callout("warn", t.unreachable, null, tryAgain)),
  ];
  patch(/** @type {Element} */ (document.getElementById("page")), bar(), h("main", {}, content));
}

addEventListener("hashchange", arrive);
addEventListener("waybill-unauthorized", () => {
  if (!state.me) return;
  state.isSuspended = true;
  signOut("signedOut");
});
setInterval(checkAgain, 5000);
addEventListener("waybill-open", (event) => {
  const { id } = /** @type {CustomEvent} */ (event).detail;
  location.hash = id === null ? "" : `task=${id}`;
});
// A file that misses the drop zone would replace the page.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());
arrive();
