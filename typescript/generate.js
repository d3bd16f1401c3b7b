// Prints src/openapi.ts for a running server: node generate.js URL

import generate, { astToString } from "openapi-typescript";

const { components } = await (await fetch(`${process.argv[2]}/openapi.json`)).json();
const document = { openapi: "3.1.0", info: { title: "Waybill", version: "" }, components };
const types = await generate(document, { defaultNonNullable: false, emptyObjectsUnknown: true });
process.stdout.write(`// Generated from the OpenAPI document by ../generate.js.\n\n${astToString(types)}`);
