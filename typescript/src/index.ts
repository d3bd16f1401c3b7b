export * from "./calls.js";
export * from "./client.js";
export * from "./signing.js";
