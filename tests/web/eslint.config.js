// Patterns start at the repository's root, where the linter runs.

import js from '@eslint/js';
import globals from 'globals';

const MARKUP_SINKS = ['innerHTML', 'outerHTML', 'insertAdjacentHTML'];

export default [
  js.configs.recommended,
  {
    languageOptions: { ecmaVersion: 2022 },
    rules: { eqeqeq: 'error', 'no-eval': 'error', 'no-var': 'error', 'prefer-const': 'error' },
  },
  {
    // Tests hold functions that run in the browser.
    files: ['tests/web/*.js'],
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
  },
  {
    files: ['sim/report/page/*.js'],
    languageOptions: { sourceType: 'script' },
    rules: {
      // The files share one scope. tsc sees all of it, and finds the undefined names.
      'no-undef': 'off',
      'no-unused-vars': ['error', { vars: 'local' }],
      'no-restricted-properties': [
        'error',
        ...MARKUP_SINKS.map((property) => ({ property, message: "A user's text must never become markup." })),
      ],
    },
  },
];
