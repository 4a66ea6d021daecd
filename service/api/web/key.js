// Asks for a key where the server needs one, and forgets it.

import { connect } from "./connection.js";
import { byId, counted, setText } from "./dom.js";
import { removeDocument } from "./jobs.js";
import { state, update, watch } from "./state.js";

const NOTHING_FETCHED = {
  server: null,
  models: [],
  quota: null,
  glossaries: null,
  storedTerms: null,
  glossaryProblem: null,
};

watch(() => {
  byId("forget-key").hidden = !state.key || state.needsKey;

  const appears = state.needsKey && byId("key-form").hidden;
  byId("key-form").hidden = !state.needsKey;
  setText(
    byId("key-problem"),
    state.needsKey && state.key ? "The server does not accept this key." : "",
  );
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
  const files = counted(state.documents.length, "file");
  if (state.documents.length && !confirm(`Forget the key, and remove its ${files}?`)) return;
  for (const { id } of state.documents) removeDocument(id);
  update({ key: "", ...NOTHING_FETCHED });
  connect();
};
