// <waybill-workbench>: the whole workbench, for any page. docs/reference/http.md lists its attributes and events.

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

  connectedCallback() {
    this.#start();
  }

  disconnectedCallback() {
    this.#stop();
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
    this.#stop();
    const { signal } = (this.#connection = new AbortController());
    const store = new Store(new Api(this.getAttribute("server") ?? SERVER, () => this.#token), {
      changed: () => this.#render(),
      replace: () => signal.aborted || this.#start(),
      tell: (name, detail) =>
        signal.aborted ||
        this.dispatchEvent(new CustomEvent(`waybill-${name}`, { detail, bubbles: true, composed: true })),
    });
    this.#store = store;
    store.preferredKind = this.getAttribute("kind");
    store.show(this.#task);
    void store.identify();
    const timer = setInterval(() => document.hidden || !this.checkVisibility() || store.poll(), 2000);
    signal.onabort = () => clearInterval(timer);
    // A browser keeps only six connections to a server, so a tab that is not seen gives its own back.
    const onShown = () => (document.hidden ? store.watch?.stop() : store.watch?.follow());
    document.addEventListener("visibilitychange", onShown, { signal });
    this.#render();
  }

  #stop() {
    this.#connection.abort();
    this.#store?.watch?.close();
    this.#store = null;
  }

  #render() {
    if (this.#isStale) return;
    this.#isStale = true;
    queueMicrotask(() => {
      this.#isStale = false;
      if (!this.#store) return;
      this.#store.t = text(this.closest("[lang]")?.getAttribute("lang") ?? navigator.language);
      // Nothing of one user's is left in an element that another's view reuses.
      patch(this.#root, h("div", { key: this.#store }, workbench(this.#store)));
    });
  }
}

if (!customElements.get("waybill-workbench")) customElements.define("waybill-workbench", WaybillWorkbench);
