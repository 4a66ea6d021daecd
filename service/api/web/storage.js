// Keeps the state across a reload. The key and all text stay in the tab's own storage.

const FIELDS = {
  localStorage: ["source", "target", "format", "panels", "glossaryIds"],
  sessionStorage: [
    "key",
    "owner",
    "text",
    "detected",
    "typedTerms",
    "editedTerms",
    "examples",
    "correction",
    "documents",
    "leftBehind",
  ],
};
// Servers under different prefixes of one host share the browser's storage.
const PREFIX = `dragoman:${new URL("..", import.meta.url).pathname}:`;

const saved = {};
const unsaved = new Set();

/** Whether the browser has refused to store the field's present value. */
export const isUnsaved = (field) => unsaved.has(field);

export function load() {
  for (const [area, fields] of Object.entries(FIELDS)) {
    for (const field of fields) {
      try {
        const json = window[area].getItem(PREFIX + field);
        if (json !== null) saved[field] = JSON.parse(json);
      } catch {
        // The browser forbids storage, so the field keeps its default.
      }
    }
  }
  return { ...saved };
}

export function save(state) {
  for (const [area, fields] of Object.entries(FIELDS)) {
    for (const field of fields.filter((field) => state[field] !== saved[field])) {
      saved[field] = state[field];
      try {
        window[area].removeItem(PREFIX + field); // No older value may stay if this is too large.
        window[area].setItem(PREFIX + field, JSON.stringify(state[field]));
        unsaved.delete(field);
      } catch {
        unsaved.add(field); // Storage is forbidden or full. The page works without it.
      }
    }
  }
}
