import js from "@eslint/js";

const globals = { console: "readonly", process: "readonly", URL: "readonly" };
const pageNames = ["document", "fetch", "getSelection", "localStorage", "Range", "requestAnimationFrame", "setTimeout"];
export default [
  js.configs.recommended,
  { languageOptions: { globals } },
  // These run in a page. TypeScript knows a browser's names, and checks them.
  { files: ["crates/**", "viewer/**"], rules: { "no-undef": "off" } },
  {
    files: ["audit/**", "examples/**"],
    languageOptions: { globals: Object.fromEntries(pageNames.map((name) => [name, "readonly"])) },
  },
  { files: ["crates/**"], languageOptions: { sourceType: "script" } },
];
