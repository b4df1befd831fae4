import js from "@eslint/js";
import globals from "globals";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [
  { ignores: ["*", "!arena", "arena/*", "!arena/web"] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "prefer-const": "error",
      "no-unused-vars": ["error", { argsIgnorePattern: "^_$" }],
      // Names come from strangers, so nothing is ever parsed as HTML.
      "no-restricted-properties": ["error", ...markup.map((property) => ({ property }))],
    },
  },
];
