import typescript from "typescript-eslint";

export default [{ ignores: ["typescript/dist", "typescript/src/openapi.ts"] }, ...typescript.configs.recommended];
