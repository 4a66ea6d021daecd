// The current pair's glossary: typed terms, or one that the server stores.

import { getJson, post, put, remove } from "./api.js";
import { byId, counted, setAvailable, setText, setValue } from "./dom.js";
import { assumedSource, isServed, nameOfPair, pairKey } from "./languages.js";
import { latestOnly } from "./retrying.js";
import { memoized, state, update, watch } from "./state.js";
import {
  chosenGlossary,
  linesOf,
  parseTerms,
  storedForPair,
  typedTerms,
  unusedTermsNotice,
  usedPair,
} from "./terms.js";

const ROUTE = "v1/glossaries";

const [terms, picker, name] = [byId("terms"), byId("stored-glossary"), byId("glossary-name")];

const parsed = memoized(parseTerms);

const list = latestOnly(async (signal, server) => {
  if (!server) return;
  try {
    update({ glossaries: (await getJson(ROUTE, signal)).glossaries, isStoreDown: false });
  } catch (error) {
    signal.throwIfAborted();
    if (error.code === "store_unavailable") update({ glossaries: null });
    if (!state.glossaries) update({ isStoreDown: true });
  }
});

const readTerms = latestOnly(async (signal, id) => {
  if (!id) return;
  await reporting(async () => {
    const { entries } = await getJson(`${ROUTE}/${id}`, signal);
    update({ storedTerms: { id, lines: linesOf(entries) } });
  });
});

async function reporting(work) {
  const pair = pairKey();
  try {
    await work();
  } catch (error) {
    if (error.name !== "AbortError") update({ glossaryProblem: { pair, message: error.message } });
  }
}

/** The typed lines, or else the chosen glossary's; null while those are unknown. */
function shownLines() {
  const chosen = chosenGlossary();
  if (!chosen) return typedTerms();
  if (!isReadable(chosen) || state.storedTerms?.id !== chosen.id) return null;
  return state.editedTerms[chosen.id] ?? state.storedTerms.lines;
}

// The server gives out the entries of a glossary's first pair only.
const isReadable = (glossary) => usedPair(glossary) === glossary.pairs[0];

const without = (object, unwanted) =>
  Object.fromEntries(Object.entries(object).filter(([key]) => key !== unwanted));

function canStore() {
  const { count, problem } = parsed(shownLines() ?? "");
  return count > 0 && !problem && !state.isStoring && isServed(assumedSource(), state.target);
}

/** The changes by which a stored glossary is chosen, or with an empty id the typed terms. */
function choosing(id) {
  return {
    glossaryIds: { ...state.glossaryIds, [pairKey()]: id },
    glossaryProblem: null,
    ...(id && { source: assumedSource() }),
  };
}

/** Sends the name and the terms. Returns the stored glossary, or null if the key has changed. */
async function send(method, route, languages) {
  const { key } = state;
  const { entries } = parsed(shownLines());
  const fields = { name: name.value.trim(), ...languages, entries };
  update({ isStoring: true });
  const stored = await method(route, fields).finally(() => update({ isStoring: false }));
  return key === state.key ? stored : null;
}

/** Moves the typed terms to the server. No copy stays, which would apply after a deletion. */
async function store() {
  const pair = pairKey();
  const stored = await send(post, ROUTE, { source: assumedSource(), target: state.target });
  if (!stored) return;
  const hadFocus = byId("store-glossary").contains(document.activeElement);
  const others = (state.glossaries ?? []).filter(({ id }) => id !== stored.id);
  update({
    glossaries: [...others, stored],
    typedTerms: without(state.typedTerms, pair),
    ...(pair === pairKey() && choosing(stored.id)),
  });
  if (hadFocus) picker.focus();
}

async function saveChanges() {
  const [{ id }, lines] = [chosenGlossary(), shownLines()];
  const stored = await send(put, `${ROUTE}/${id}`);
  if (!stored) return;
  update({
    glossaries: state.glossaries?.map((one) => (one.id === id ? stored : one)) ?? null,
    glossaryEdits: state.glossaryEdits + 1,
    glossaryProblem: null,
    ...(state.storedTerms?.id === id && { storedTerms: { id, lines } }),
    // What was typed meanwhile is still to be saved.
    ...(state.editedTerms[id] === lines && { editedTerms: without(state.editedTerms, id) }),
  });
}

async function deleteChosen() {
  const chosen = chosenGlossary();
  if (!confirm(`Delete “${chosen.name}” from the server?`)) return;
  picker.focus();
  await remove(`${ROUTE}/${chosen.id}`);
  update({
    glossaries: state.glossaries?.filter(({ id }) => id !== chosen.id) ?? null,
    glossaryIds: Object.fromEntries(
      Object.entries(state.glossaryIds).filter(([, id]) => id !== chosen.id),
    ),
    editedTerms: without(state.editedTerms, chosen.id),
    glossaryProblem: null,
  });
}

const drawName = memoized((text) => (name.value = text));
const drawPicker = memoized(() => {
  const options = storedForPair().map(
    (one) => new Option(`${one.name} (${counted(usedPair(one).entry_count, "term")})`, one.id),
  );
  picker.replaceChildren(new Option("The terms typed here", ""), ...options);
});
const followServer = memoized(list);
const followChoice = memoized(readTerms);

watch(() => {
  const chosen = chosenGlossary();
  // Opening the panel also lists them again, to show what others have stored.
  followServer(state.server, state.panels.glossary);
  followChoice(chosen && isReadable(chosen) && chosen.id, state.panels.glossary);

  const lines = shownLines();
  const typed = parsed(lines ?? "");
  const count = chosen ? usedPair(chosen).entry_count : typed.count;
  const pair = state.server ? nameOfPair(pairKey()) : "";
  setText(byId("glossary-summary"), count ? `${pair} · ${counted(count, "term")}` : pair);

  drawPicker(state.glossaries, pairKey());
  setValue(picker, chosen?.id ?? "");
  byId("glossary-choice").hidden = !storedForPair().length;
  byId("delete-glossary").hidden = !chosen;

  setValue(terms, lines ?? "");
  terms.placeholder =
    chosen && !isReadable(chosen) ? "Its terms are used, but cannot be shown or changed here." : "";
  terms.readOnly = lines === null || !state.server;
  drawName(chosen?.name ?? "", chosen?.id, state.owner);
  byId("store-glossary").hidden = lines === null || !state.glossaries;
  setText(byId("store"), chosen ? "Save changes" : "Store on the server");
  setAvailable(byId("store"), canStore());
  byId("unsaved").hidden = !chosen || lines === null || lines === state.storedTerms.lines;

  const refusal = state.glossaryProblem?.pair === pairKey() ? state.glossaryProblem.message : null;
  setText(byId("glossary-problem"), refusal ?? typed.problem ?? "");
  const notice = unusedTermsNotice();
  setText(byId("unused-terms"), notice);
  byId("dismiss-unused").hidden = !notice;
});

terms.oninput = () => {
  const id = chosenGlossary()?.id;
  const [field, key] = id ? ["editedTerms", id] : ["typedTerms", pairKey()];
  update({ [field]: { ...state[field], [key]: terms.value }, glossaryProblem: null });
};
picker.onchange = () => update(choosing(picker.value));
byId("dismiss-unused").onclick = () => {
  update(choosing(""));
  byId("input").focus();
};
byId("delete-glossary").onclick = () => reporting(deleteChosen);
byId("store-glossary").onsubmit = (event) => {
  event.preventDefault();
  if (canStore()) reporting(chosenGlossary() ? saveChanges : store);
};
