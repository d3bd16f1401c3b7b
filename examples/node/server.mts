// An application that embeds the workbench for its signed-in user, and checks their rows in a hook.

import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { hook, Reject, token } from "waybill-pg";

// A bundler would take the element from `import "waybill-pg/workbench"`. With none, its files are served as they are.
const workbench = dirname(createRequire(import.meta.url).resolve("waybill-pg/workbench"));

const page = `<!doctype html>
<html lang="en">
<title>Contacts</title>
<p id="ended" role="status"></p>
<waybill-workbench server="${process.env.WAYBILL_URL}" kind="contacts"></waybill-workbench>
<script type="module">
  import "/workbench/element.js";
  const workbench = document.querySelector("waybill-workbench");
  workbench.token = () => fetch("/token").then((answer) => answer.text());
  workbench.addEventListener("waybill-ended", ({ detail }) => (ended.textContent = \`Import: \${detail.status}\`));
</script>`;

const checkContact = hook<{ email: string; phone?: string | null }>((contact, { owner }) => {
  if (!contact.email.includes("@")) throw new Reject("expected an email address", "email");
  return { email: contact.email.toLowerCase(), phone: contact.phone?.replace(/[^\d+]/g, ""), added_by: owner };
});

const server = createServer(async (request, response) => {
  const send = (type: string, body: string | Buffer) => response.writeHead(200, { "Content-Type": type }).end(body);
  const script = request.url?.match(/^\/workbench\/([\w-]+\.js)$/)?.[1];
  const code = script && (await readFile(join(workbench, script)).catch(() => null));
  if (code) send("text/javascript", code);
  else if (request.url === "/") send("text/html; charset=utf-8", page);
  // Here your own session says who the user is.
  else if (request.url === "/token") send("text/plain", token("ann", { roles: ["customer"], scope: { tenant_id: 7 } }));
  else if (request.url === "/imports/contacts") checkContact.listener(request, response);
  else response.writeHead(404).end();
});
server.listen(Number(new URL(String(process.env.APP_URL)).port), "127.0.0.1");
