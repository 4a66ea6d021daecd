// The current pair's glossary: typed terms, or one that the server stores.

import { getJson, post, remove } from "./api.js";
import { byId, counted, setAvailable, setText, setValue } from "./dom.js";
import { assumedSource, isServed, nameOf, pairKey } from "./languages.js";
import { latestOnly } from "./retrying.js";
import { memoized, state, update, watch } from "./state.js";
import { chosenGlossary, parseTerms, storedForPair, typedTerms, usedPair } from "./terms.js";

const ROUTE = "v1/glossaries";

const [terms, picker, name] = [byId("terms"), byId("stored-glossary"), byId("glossary-name")];

const list = latestOnly(async (signal, server) => {
  if (!server) return;
  try {
    update({ glossaries: (await getJson(ROUTE, signal)).glossaries });
  } catch (error) {
    signal.throwIfAborted();
    if (error.code === "store_unavailable") update({ glossaries: null });
  }
});

const readTerms = latestOnly(async (signal, id) => {
  if (!id) return;
  await reporting(async () => {
    const { entries } = await getJson(`${ROUTE}/${id}`, signal);
    const lines = Object.entries(entries).map(([term, translation]) => `${term} = ${translation}`);
    update({ storedTerms: { id, lines: lines.join("\n") } });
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

function canStore() {
  const { count, problem } = parseTerms(typedTerms());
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

async function store() {
  const pair = pairKey();
  const { entries } = parseTerms(typedTerms());
  const languages = { source: assumedSource(), target: state.target };
  const fields = { name: name.value.trim(), ...languages, entries };
  update({ isStoring: true });
  const stored = await post(ROUTE, fields).finally(() => update({ isStoring: false }));
  const hadFocus = byId("store-glossary").contains(document.activeElement);
  const others = (state.glossaries ?? []).filter(({ id }) => id !== stored.id);
  update({ glossaries: [...others, stored], ...(pair === pairKey() && choosing(stored.id)) });
  name.value = "";
  if (hadFocus) picker.focus();
}

async function deleteChosen() {
  const chosen = chosenGlossary();
  if (!confirm(`Delete “${chosen.name}” from the server?`)) return;
  picker.focus();
  await remove(`${ROUTE}/${chosen.id}`);
  update({
    glossaries: state.glossaries?.filter(({ id }) => id !== chosen.id) ?? null,
    glossaryProblem: null,
  });
}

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
  // The server gives out the entries of a glossary's first pair only.
  const isReadable = chosen && usedPair(chosen) === chosen.pairs[0];
  followChoice(isReadable && chosen.id);

  const typed = parseTerms(typedTerms());
  const count = chosen ? usedPair(chosen).entry_count : typed.count;
  const pair = state.server ? `${nameOf(assumedSource())} to ${nameOf(state.target)}` : "";
  setText(byId("glossary-summary"), count ? `${pair} · ${counted(count, "term")}` : pair);

  drawPicker(state.glossaries, pairKey());
  setValue(picker, chosen?.id ?? "");
  byId("glossary-choice").hidden = !storedForPair().length;
  byId("delete-glossary").hidden = !chosen;

  const isRead = isReadable && state.storedTerms?.id === chosen.id;
  const storedLines = isRead ? state.storedTerms.lines : "";
  setValue(terms, chosen ? storedLines : typedTerms());
  terms.placeholder = chosen && !isReadable ? "Its terms are used, but cannot be shown here." : "";
  terms.readOnly = Boolean(chosen) || !state.server;
  byId("store-glossary").hidden = Boolean(chosen) || !state.glossaries;
  setAvailable(byId("store"), canStore());

  const refusal = state.glossaryProblem?.pair === pairKey() ? state.glossaryProblem.message : null;
  setText(byId("glossary-problem"), refusal ?? (chosen ? null : typed.problem) ?? "");
});

terms.oninput = () =>
  update({ typedTerms: { ...state.typedTerms, [pairKey()]: terms.value }, glossaryProblem: null });
picker.onchange = () => update(choosing(picker.value));
byId("delete-glossary").onclick = () => reporting(deleteChosen);
byId("store-glossary").onsubmit = (event) => {
  event.preventDefault();
  if (canStore()) reporting(store);
};
