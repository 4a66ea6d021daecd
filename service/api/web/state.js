// The page's one state. Events and replies only call `update`, and all else follows from it.

import { load, save } from "./storage.js";

/** What a key's user has entered or chosen. The next key's user must find none of it. */
const NO_WORK = {
  text: "",
  detected: null, // The language in which the text was last found to be.
  typedTerms: {}, // By pair.
  glossaryIds: {}, // The chosen stored glossary, by pair.
  editedTerms: {}, // Unsaved changes to stored glossaries, by id.
  examples: {}, // Kept corrections, by pair.
  correction: null, // One that is being made. See correcting.js.
  documents: [], // See jobs.js.
  pick: null, // See versions.js.
  swapped: null, // What the last swap replaced.
  copied: null,
};

// storage.js says what outlasts a reload, and what the tab.
export const state = {
  source: "auto",
  target: null,
  format: "auto",
  panels: { attention: true, alternatives: true, glossary: false, request: true },

  key: "",
  owner: "", // The key that the server last accepted, to which the work belongs.
  ...NO_WORK,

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
  glossaryEdits: 0, // How often one has been changed, as each change calls for a new translation.
  isStoreDown: false, // Whether the glossaries could not be listed.
  leftBehind: 0, // How many jobs of a forgotten key could not be deleted.
  picker: null, // The open language picker, with its query and its active option.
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
      save(state); // First, so that a watcher can tell what the browser would not store.
      for (const watcher of watchers) watcher();
    }
  } finally {
    isNotifying = false;
  }
}

/** Ends a key's work. Only a new page is sure to have nothing left that Ctrl+Z could bring back. */
export async function startAfresh(changes, finishing = {}) {
  update({ ...NO_WORK, server: null, needsKey: false, ...changes });
  update(await finishing);
  location.reload();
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
