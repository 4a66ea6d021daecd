// The form in which a translation is corrected, and then kept as examples.
// A correction has its `pair` of languages, its sentences as `original` and as `edited`, and the
// `index` of the one that is shown. It stands on its own, so typing or a reload loses none of it.

import { byId, setAvailable, setText, setValue } from "./dom.js";
import { keepExamples, whyNotKept } from "./examples.js";
import { nameOfPair, pairKey } from "./languages.js";
import { currentResult, currentTranslation } from "./request.js";
import { pairsOf } from "./sentences.js";
import { memoized, state, update, watch } from "./state.js";
import { currentPlaces } from "./words.js";

const LABEL_LENGTH = 60;

const [form, picker] = [byId("correction"), byId("corrected-sentence")];
const fields = { source: byId("example-source"), target: byId("example-target") };

const change = (changes) =>
  update({ correction: { ...state.correction, problem: null, ...changes } });

function whyNoCorrection() {
  if (!currentResult()) return "There is no finished translation yet";
  const { request, reply } = currentTranslation();
  if (request.format) return "Only plain text can be corrected";
  return reply.translations[0].source === request.target ? "Nothing was translated" : null;
}

function open() {
  if (whyNoCorrection()) return;
  const original = pairsOf(state.text, currentResult().text, currentPlaces());
  update({ correction: { pair: pairKey(), original, edited: original, index: 0, problem: null } });
  fields.target.focus();
}

function close() {
  update({ correction: null });
  byId("input").focus();
}

/** Keeps the sentences that were changed, or else approves the one that is shown. */
function keep() {
  const { pair, original, edited, index } = state.correction;
  const isChanged = (one, at) =>
    Object.keys(fields).some((side) => one[side] !== original[at][side]);
  const changed = edited.filter(isChanged);
  const examples = changed.length ? changed : [edited[index]];
  const refusal = whyNotKept(pair, examples);
  if (refusal) return change({ problem: refusal.problem, index: edited.indexOf(refusal.example) });
  if (edited.length === 1) update({ pick: null }); // The correction was made of it.
  keepExamples(pair, examples);
  close();
}

const drawSentences = memoized((sentences = []) => {
  const options = sentences.map(({ source }, index) => {
    const start = [...source].slice(0, LABEL_LENGTH).join("");
    return new Option(`${index + 1}. ${start}${start === source ? "" : " …"}`, index);
  });
  picker.hidden = options.length < 2;
  picker.replaceChildren(...options);
});

watch(() => {
  const { correction } = state;
  byId("correct").hidden = Boolean(correction) || !state.text;
  setAvailable(byId("correct"), !whyNoCorrection());
  byId("correct").title = whyNoCorrection() ?? "Correct it, and keep that as an example";

  form.hidden = !correction;
  drawSentences(correction?.original);
  setValue(picker, String(correction?.index));
  for (const [side, field] of Object.entries(fields)) {
    setValue(field, correction?.edited[correction.index][side] ?? "");
  }
  setText(byId("correction-pair"), correction ? nameOfPair(correction.pair) : "");
  setText(byId("correction-problem"), correction?.problem ?? "");
});

for (const [side, field] of Object.entries(fields)) {
  field.oninput = () => {
    const { edited, index } = state.correction;
    change({ edited: edited.with(index, { ...edited[index], [side]: field.value }) });
  };
}
picker.onchange = () => change({ index: Number(picker.value) });
byId("correct").onclick = open;
byId("discard-correction").onclick = close;
form.onsubmit = (event) => {
  event.preventDefault();
  keep();
};
