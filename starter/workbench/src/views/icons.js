import { h } from "../dom.js";

/** Strokes on a grid of 20. */
const PATHS = {
  alert: "M10 3 2.5 16.5h15zM10 8.5v3.5M10 14.2v.1",
  back: "m12 5-5 5 5 5",
  check: "m4.5 10.5 3.5 3.5 7.5-8",
  clock: "M10 3a7 7 0 1 0 0 14 7 7 0 0 0 0-14M10 6.5V10l2.5 1.5",
  cross: "m5.5 5.5 9 9m0-9-9 9",
  done: "M10 3a7 7 0 1 0 0 14 7 7 0 0 0 0-14m-3 7.2 2 2 4-4.4",
  download: "M10 3v9M6 8.5l4 4 4-4M3.5 13v3.5h13V13",
  file: "M5 2.5h6.5L15.5 6.5v11H5zM11.5 2.5v4h4M7.5 11h5.5M7.5 14h5.5",
  forward: "m8 5 5 5-5 5",
  info: "M10 3a7 7 0 1 0 0 14 7 7 0 0 0 0-14M10 9.5v4M10 6.8v.1",
  job: "M3.5 3.5h5v5h-5zM11.5 11.5h5v5h-5zM6 8.5V14h5.5",
  leave: "M8 3.5H4v13h4M8.5 10H17m-3-3 3 3-3 3",
  moon: "M16.5 11.5a6.7 6.7 0 1 1-8-8 5.7 5.7 0 0 0 8 8",
  outside: "M11 4h5v5m0-5-7 7M8 5H4v11h11v-4",
  pause: "M7.5 5v10M12.5 5v10",
  play: "M6.5 4.5v11l9-5.5z",
  plus: "M10 4v12M4 10h12",
  repeat: "M16 10a6 6 0 1 1-2-4.5L16 7.5M16 3.5v4h-4",
  sun: "M10 7a3 3 0 1 0 0 6 3 3 0 0 0 0-6M10 2.5V4m0 12v1.5M2.5 10H4m12 0h1.5M4.7 4.7l1 1m8.6 8.6 1 1m0-10.6-1 1m-8.6 8.6-1 1",
  undo: "M7 4 3.5 7.5 7 11M3.5 7.5H12a4.2 4.2 0 0 1 0 8.5H8",
  upload: "M10 12.5v-9M6 7l4-4 4 4M3.5 13v3.5h13V13",
};

/** @typedef {keyof typeof PATHS} Icon */

/** @param {Icon} name */
export const icon = (name) =>
  h("svg.icon", { viewBox: "0 0 20 20", "aria-hidden": "true" }, h("path", { d: PATHS[name] }));
