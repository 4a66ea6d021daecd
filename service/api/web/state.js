// The page's one state. Events and replies only call `update`, and all else follows from it.

import { load, save } from "./storage.js";

export const state = {
  // Choices, which are kept in the browser.
  source: "auto",
  target: null,
  format: "auto",
  panels: { attention: true, alternatives: true, glossary: false, request: true },
  glossaryIds: {}, // The chosen stored glossary, by pair.

  // What is kept only as long as the tab.
  key: "",
  text: "",
  detected: null, // The language in which the text was last found to be.
  typedTerms: {}, // By pair.
  documents: [], // See documents.js.

  // From the server.
  server: null, // Its languages and file suffixes, once it has answered.
  models: [],
  quota: null, // The key's characters a month, and how many are left.
  glossaries: null, // The stored ones; null if the server can store none.
  storedTerms: null, // The entries of one of them.
  translation: null, // See translating.js. Read it through `currentTranslation`.

  // What is going on.
  needsKey: false,
  wasRefused: false, // Whether a rate limit or a full server has turned a translation away.
  connectionProblem: null,
  glossaryProblem: null,
  isStoring: false, // A glossary.
  picker: null, // The open language picker, with its query and its active option.
  swapped: null, // What the last swap replaced.
  copied: null,
  isDropping: false,

  ...load(),
};

const watchers = [];
let isNotifying = false;
let hasChanged = false;

/** Calls `watcher` after every change. */
export function watch(watcher) {
  watchers.push(watcher);
}

export function update(changes) {
  Object.assign(state, changes);
  hasChanged = true;
  if (isNotifying) return; // A watcher made this change; the loop below goes round again.
  isNotifying = true;
  try {
    while (hasChanged) {
      hasChanged = false;
      for (const watcher of watchers) watcher();
    }
  } finally {
    isNotifying = false;
  }
  save(state);
}

/** A function that runs `work` only when its arguments change, and else repeats its result. */
export function memoized(work) {
  let last = null;
  return (...values) => {
    if (!last || values.some((value, index) => value !== last.values[index])) {
      last = { values, result: work(...values) };
    }
    return last.result;
  };
}
