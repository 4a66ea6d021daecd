// The text to translate, with its format and the swap of languages.

import { byId, counted, setAvailable, setText, setValue } from "./dom.js";
import { FORMAT_NAMES, guessFormat } from "./formats.js";
import { assumedSource, isServed } from "./languages.js";
import { currentResult, currentTranslation } from "./request.js";
import { memoized, state, update, watch } from "./state.js";

const input = byId("input");

function whyNoSwap() {
  if (!isServed(state.target, assumedSource())) return "The reverse pair is not served";
  const isUnderWay = ["waiting", "arriving"].includes(currentTranslation()?.phase);
  return isUnderWay ? "The translation is not finished yet" : null;
}

function swap() {
  if (whyNoSwap()) return;
  const { text, source, target, detected } = state;
  const after = { text: currentResult()?.text ?? text, source: target, target: assumedSource() };
  update({ ...after, swapped: { before: { text, source, target, detected }, after } });
}

function canUndoSwap() {
  return (
    state.swapped !== null &&
    Object.entries(state.swapped.after).every(([name, value]) => state[name] === value)
  );
}

function undoSwap() {
  update({ ...state.swapped.before, swapped: null });
  input.focus();
}

/** Counts code points, as the server does for a quota. */
const countOf = memoized((text, hasQuota) => {
  const count = counted([...text].length, "character");
  return hasQuota ? `${count}, charged again after each change` : count;
});

watch(() => {
  setValue(input, state.text);
  setText(byId("count"), state.text ? countOf(state.text, Boolean(state.quota)) : "");
  byId("clear").hidden = !state.text;

  const guess = guessFormat(state.text);
  setValue(byId("format"), state.format);
  setText(
    byId("format").options[0],
    guess === "text" ? "Detect format" : `${FORMAT_NAMES[guess]} (detected)`,
  );
  byId("suggestion").hidden = guess === "text" || ["auto", guess].includes(state.format);
  setText(byId("suggestion"), `This looks like ${FORMAT_NAMES[guess]}. Translate it as such`);

  setAvailable(byId("swap"), !whyNoSwap());
  byId("swap").title = whyNoSwap() ?? "Swap languages";
  byId("undo-swap").hidden = !canUndoSwap();
});

input.oninput = () => update({ text: input.value, ...(!input.value && { detected: null }) });
byId("format").onchange = ({ target }) => update({ format: target.value });
byId("suggestion").onclick = () => {
  update({ format: guessFormat(state.text) });
  byId("format").focus();
};
byId("clear").onclick = () => {
  input.focus();
  input.select();
  document.execCommand("delete"); // Unlike a new value, this can be undone.
};
byId("swap").onclick = swap;
byId("undo-swap").onclick = undoSwap;
byId("translator").onkeydown = (event) => {
  // The browser's own undo does not know of a text that a script has set.
  const isUndo = event.key === "z" && (event.ctrlKey || event.metaKey);
  if (!isUndo || !canUndoSwap()) return;
  event.preventDefault();
  undoSwap();
};
