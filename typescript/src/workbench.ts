// The types of <waybill-workbench>. Importing "waybill-pg/workbench" defines the element.

import type { Task } from "./client.js";

export interface WorkbenchEventMap extends HTMLElementEventMap {
  /** A task was seen to end, and no other has replaced it. */
  "waybill-ended": CustomEvent<Task>;
  /** The user went to a task, or to the form for a new one. */
  "waybill-open": CustomEvent<{ id: number | null }>;
  /** The server refused the token. */
  "waybill-unauthorized": CustomEvent<unknown>;
}

/** For a framework's own list of elements, such as `JSX.IntrinsicElements`. */
export interface WorkbenchAttributes {
  /** The address of `waybill serve`. */
  server: string;
  token?: WorkbenchElement["token"];
  /** The kind that is chosen at first. */
  kind?: string;
  /** The id of the task to show. */
  task?: number | string;
  lang?: string;
}

export interface WorkbenchElement extends HTMLElement {
  /** The caller's token, or a function that gives it for each request. With none, cookies are sent. */
  token: string | (() => string | Promise<string>) | null;
  addEventListener<Name extends keyof WorkbenchEventMap>(
    name: Name,
    listener: (this: WorkbenchElement, event: WorkbenchEventMap[Name]) => unknown,
    options?: boolean | AddEventListenerOptions,
  ): void;
  addEventListener(...args: Parameters<HTMLElement["addEventListener"]>): void;
}

declare global {
  interface HTMLElementTagNameMap {
    "waybill-workbench": WorkbenchElement;
  }
}
