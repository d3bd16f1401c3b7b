// Another site, whose pages embed the workbench.

import { once } from "node:events";
import { createServer } from "node:http";
import { DESK, dev, open } from "./harness.js";

const { WAYBILL_HOST_ORIGIN } = process.env;
const TYPES = { css: "text/css", js: "text/javascript" };

/** Opens a site with a strict policy. Each of its paths has a text, or a function that answers for all paths below it. */
export async function visit(context, paths) {
  const host = createServer((request, response) => {
    const own = paths[request.url] ?? paths[request.url.match(/^\/\w+\//)?.[0]] ?? "";
    if (typeof own === "function") return own(request, response);
    const type = TYPES[request.url.split(".").at(-1)] ?? "text/html";
    response.writeHead(200, { "content-type": type, "content-security-policy": `default-src 'self' ${dev.url}` });
    response.end(own);
  });
  await once(host.listen(new URL(WAYBILL_HOST_ORIGIN).port, "127.0.0.1"), "listening");
  context.after(() => new Promise((closed) => host.close(closed).closeAllConnections()));
  return open(context, DESK, WAYBILL_HOST_ORIGIN);
}

/** A page around this content, which loads the element from that server. */
export const hostPage = (content, server = dev.url) =>
  `<html lang="en"><title>Host</title><link rel="stylesheet" href="/host.css"><main>${content}</main>
  <script src="/host.js"></script><script type="module" src="${server}/workbench/element.js"></script>`;

/** A plain page with a small root font, whose flex container has the element. */
export async function embed(context, token) {
  const tab = await visit(context, {
    "/": hostPage('<div id="first"><waybill-workbench kind="goods"></waybill-workbench></div><div id="second"></div>'),
    "/host.css": "html { font-size: 62.5% } #first { display: flex }",
    "/host.js": `workbench = document.querySelector("waybill-workbench");
      workbench.token = async () => "${token}";
      workbench.addEventListener("waybill-ended", ({ detail }) => (document.title += " " + detail.status));`,
  });
  const useToken = (token) => tab.page.evaluate((token) => (window.workbench.token = () => token), token);
  return { ...tab, useToken };
}
