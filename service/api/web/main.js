// Starts the page. Each of these modules watches the state, and draws or fetches its own part.

import "./translating.js";
import "./drafts.js";
import "./pickers.js";
import "./source.js";
import "./result.js";
import "./attention.js";
import "./pointing.js"; // It marks what the two before it have drawn.
import "./alternatives.js";
import "./glossary.js";
import "./correcting.js";
import "./examples.js";
import "./documents.js";
import "./command.js";
import "./key.js";
import "./quota.js";

import { connect } from "./connection.js";
import { byId } from "./dom.js";
import { memoized, state, update, watch } from "./state.js";

for (const name of Object.keys(state.panels)) {
  const panel = byId(name);
  // A click opens a panel before its event comes, and no other change may close it meanwhile.
  const draw = memoized((isOpen) => (panel.open = isOpen));
  watch(() => draw(state.panels[name]));
  panel.ontoggle = () => update({ panels: { ...state.panels, [name]: panel.open } });
}

// Someone may have typed before the scripts came.
update({ text: byId("input").value || state.text });
connect();
