// The feeds that the user may see. The open one has a store of its own, which acts as the feed's owner.

/** @typedef {import("./store.js").Store} Store */

export class Feeds {
  /** @type {Feed[]} */
  all = [];
  /** That of the open feed. @type {Store | null} */
  store = null;
  /** The file that is skipped if the user says yes. @type {string | null} */
  doubted = null;
  #outer;

  /** @param {Store} outer */
  constructor(outer) {
    this.#outer = outer;
  }

  get current() {
    return this.all.find(({ name }) => name === this.store?.api.feed);
  }

  async refresh() {
    if (this.#outer.api.feed) return;
    this.all = await this.#outer.api.get("/feeds");
    if (!this.current) this.close();
    this.#outer.changed();
  }

  /** @param {string} name */
  open(name) {
    this.#outer.open(null);
    this.store = this.#outer.forFeed(name, {
      changed: this.#outer.changed,
      replace: () => this.close(),
      // A file that has been fixed lets the others go on.
      tell: (event) => event === "ended" && this.look(name),
    });
    this.store.hasMoved = true;
    void this.store.identify();
    this.#outer.changed();
  }

  close() {
    this.store?.watch?.close();
    [this.store, this.doubted] = [null, null];
  }

  /** @param {string} name */
  look(name) {
    return this.#act("look", `/feeds/${name}/look`);
  }

  /** @param {string} name @param {string} file */
  skip(name, file) {
    this.doubted = null;
    return this.#act("skip", `/feeds/${name}/skip`, { file });
  }

  /** @param {string} button @param {string} path @param {object} [content] */
  #act(button, path, content) {
    return this.#outer.click(button, async () => {
      await this.#outer.api.post(path, content);
      await this.refresh();
    });
  }
}
