// Asks for a key where the server needs one, and forgets it.

import { connect } from "./connection.js";
import { byId, counted, setText } from "./dom.js";
import { deleteAllJobs } from "./jobs.js";
import { startAfresh, state, update, watch } from "./state.js";

const NOTHING_FETCHED = {
  server: null,
  models: [],
  quota: null,
  glossaries: null,
  storedTerms: null,
  glossaryProblem: null,
  isStoreDown: false,
  leftBehind: 0,
};

function problemOf({ needsKey, key, leftBehind }) {
  if (needsKey && key) return "The server does not accept this key.";
  if (!leftBehind) return "";
  return `The server keeps ${counted(leftBehind, "file")} that could not be removed, until expiry.`;
}

watch(() => {
  byId("forget-key").hidden = !state.key && !state.owner;

  const appears = state.needsKey && byId("key-form").hidden;
  byId("key-form").hidden = !state.needsKey;
  setText(byId("key-problem"), problemOf(state));
  // Someone who is typing keeps the focus.
  const isUntouched = !state.server && !state.text;
  if (appears && isUntouched) byId("key").focus();
});

byId("key-form").onsubmit = (event) => {
  event.preventDefault();
  update({ key: byId("key").value.trim(), needsKey: false, ...NOTHING_FETCHED });
  byId("key").value = "";
  byId("input").focus();
  connect();
};

// Jobs go with the key, as the page could neither follow nor cancel them without it.
byId("forget-key").onclick = () => {
  const counts = {
    file: state.documents.length,
    example: Object.values(state.examples).flat().length,
    "open correction": state.correction ? 1 : 0,
  };
  const lost = Object.entries(counts).flatMap(([noun, count]) =>
    count ? counted(count, noun) : [],
  );
  const question = `Forget the key, and remove its ${new Intl.ListFormat("en").format(lost)}?`;
  if (lost.length && !confirm(question)) return;
  const deleting = deleteAllJobs().then((leftBehind) => ({ leftBehind }));
  startAfresh({ key: "", owner: "", ...NOTHING_FETCHED }, deleting);
};
