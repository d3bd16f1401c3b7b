// <waybill-workbench>: the whole workbench, for any page. docs/workbench.md lists its attributes and events.

import { Api, SERVER } from "./api.js";
import { h, patch } from "./dom.js";
import { Store } from "./store.js";
import { styles } from "./styles.js";
import { text } from "./text/text.js";
import { workbench } from "./views/workbench.js";

class WaybillWorkbench extends HTMLElement {
  static observedAttributes = ["server", "token", "lang", "task"];
  #root = this.attachShadow({ mode: "open" });
  /** @type {import("./api.js").Token} */
  #token = null;
  /** @type {Store | null} */
  #store = null;
  #connection = new AbortController();
  #isStale = false;

  constructor() {
    super();
    this.#root.adoptedStyleSheets = styles;
    // A host may have set the property before the element was defined, which hides the accessor.
    const early = Object.getOwnPropertyDescriptor(this, "token");
    if (early && Reflect.deleteProperty(this, "token")) this.#token = early.value;
  }

  /** A token, or a function that gives the current one. What is filled in is kept if a new one is the same user's. */
  get token() {
    return this.#token;
  }

  set token(token) {
    const isSame = token === this.#token;
    this.#token = token;
    if (!isSame) void this.#store?.identify(true);
  }

  /** An element that is moved keeps what is filled in. */
  connectedCallback() {
    if (this.#store) this.#connect(this.#store);
    else this.#start();
  }

  disconnectedCallback() {
    this.#connection.abort();
    this.#store?.staged.watch?.stop();
  }

  /** Goes to the title of what is shown, or of what is shown next. */
  focus() {
    if (this.#store) this.#store.staged.hasMoved = true;
    this.#root.querySelector("h1")?.focus();
  }

  /** @param {string} name @param {string | null} before @param {string | null} value */
  attributeChangedCallback(name, before, value) {
    if (name === "token") this.token = value;
    else if (name === "server" && this.#store && value !== before) this.#start();
    else if (name === "task") this.#store?.show(this.#task);
    else this.#render();
  }

  get #task() {
    return Number(this.getAttribute("task")?.match(/^\d{1,15}$/)) || null;
  }

  #start() {
    this.#store?.staged.watch?.close();
    /** @type {Store} */
    const store = new Store(new Api(this.getAttribute("server") ?? SERVER, () => this.#token), {
      changed: () => this.#render(),
      replace: () => store === this.#store && this.#start(),
      tell: (name, detail) =>
        store === this.#store &&
        this.dispatchEvent(new CustomEvent(`waybill-${name}`, { detail, bubbles: true, composed: true })),
    });
    store.hasMoved = this.#store?.hasMoved ?? false;
    this.#store = store;
    store.preferredKind = this.getAttribute("kind");
    store.show(this.#task);
    void store.identify();
    if (this.isConnected) this.#connect(store);
  }

  /** @param {Store} store */
  #connect(store) {
    this.#connection.abort();
    const { signal } = (this.#connection = new AbortController());
    const timer = setInterval(() => document.hidden || !this.checkVisibility() || store.poll(), 2000);
    signal.onabort = () => clearInterval(timer);
    // A browser keeps only six connections to a server, so a tab that is not seen gives its own back.
    const onShown = () => (document.hidden ? store.staged.watch?.stop() : store.me && store.staged.watch?.follow());
    document.addEventListener("visibilitychange", onShown, { signal });
    addEventListener("pagehide", () => store.staged.watch?.edits.saveAtOnce(), { signal });
    addEventListener("beforeunload", (event) => store.staged.watch?.edits.trouble && event.preventDefault(), {
      signal,
    });
    void onShown();
    this.#render();
  }

  #render() {
    if (this.#isStale) return;
    this.#isStale = true;
    queueMicrotask(() => {
      this.#isStale = false;
      if (!this.#store) return;
      const t = text(this.closest("[lang]")?.getAttribute("lang") ?? navigator.language);
      for (const store of [this.#store, this.#store.staged]) [store.t, store.api.language] = [t, t.language];
      const focused = this.#root.activeElement;
      // Nothing of one user's is left in an element that another's view reuses.
      patch(this.#root, h("div", { key: this.#store }, workbench(this.#store)));
      // A button that has done its work is gone, and the focus would fall to the page.
      if (focused && !this.#root.activeElement && !focused.isConnected) this.focus();
    });
  }
}

if (!customElements.get("waybill-workbench")) customElements.define("waybill-workbench", WaybillWorkbench);
