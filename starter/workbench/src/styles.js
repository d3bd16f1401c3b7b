// The element's style sheets, loaded before it is defined, so that it is never seen without them.

import { css } from "./css.js";

/** @param {string} name its path with no ending */
export async function sheet(name) {
  return new CSSStyleSheet().replace(await css(name));
}

export const styles = await Promise.all(
  ["base", "workbench", "start", "task", "file"].map((name) => sheet(`styles/${name}`)),
);
