// The corrections that are kept as examples, by pair of languages, and their list.

import { byId, counted, element, setText } from "./dom.js";
import { nameOfPair, pairKey } from "./languages.js";
import { memoized, state, update, watch } from "./state.js";
import { isUnsaved } from "./storage.js";

// The server's limits.
const MOST_EXAMPLES = 5000;
const MOST_CHARACTERS = 2000;

const UNSAVED = "The browser cannot store these examples, so a reload would lose them.";

/** The pair's examples with the `added` ones, each of which replaces one of the same source. */
function merged(pair, added) {
  const trimmed = added.map(({ source, target }) => ({
    source: source.trim(),
    target: target.trim(),
  }));
  const all = [...(state.examples[pair] ?? []), ...trimmed];
  return [...new Map(all.map((one) => [one.source, one])).values()];
}

function problemOf({ source, target }) {
  const longest = Math.max(...[source, target].map((side) => [...side.trim()].length));
  if (!source.trim() || !target.trim()) return "An example needs a text and its translation.";
  if (longest <= MOST_CHARACTERS) return null;
  const limit = `An example has at most ${counted(MOST_CHARACTERS, "character")} a side`;
  return `${limit}, and this has ${longest.toLocaleString("en")}. Cut both down to what matters.`;
}

/** An `example` that the server would refuse, and the `problem`; or null if there is none. */
export function whyNotKept(pair, added) {
  const example = added.find(problemOf);
  if (example) return { example, problem: problemOf(example) };
  if (merged(pair, added).length <= MOST_EXAMPLES) return null;
  const limit = `A pair of languages has at most ${counted(MOST_EXAMPLES, "example")}.`;
  return { example: added[0], problem: `${limit} Remove some under Examples first.` };
}

export function keepExamples(pair, added) {
  update({ examples: { ...state.examples, [pair]: merged(pair, added) } });
}

function removeExample(example) {
  const { [pairKey()]: own, ...others } = state.examples;
  const left = own.filter((one) => one !== example);
  update({ examples: left.length ? { ...others, [pairKey()]: left } : others });
  (byId("examples").hidden ? byId("input") : byId("examples").firstElementChild).focus();
}

function row(example) {
  const { source, target } = example;
  // A first click has moved this row under the pointer.
  const onclick = ({ detail: clicks }) => clicks > 1 || removeExample(example);
  return element(
    "li",
    {},
    element("div", {}, element("bdi", { className: "muted" }, source), element("bdi", {}, target)),
    element("button", { onclick, ariaLabel: `Remove the example for ${source}` }, "Remove"),
  );
}

const drawRows = memoized((examples = []) =>
  byId("example-list").replaceChildren(...examples.map(row)),
);

watch(() => {
  const pairs = state.server ? Object.keys(state.examples) : [];
  const own = state.examples[pairKey()];
  byId("examples").hidden = !pairs.length;
  drawRows(pairs.length ? own : undefined);
  const summary = pairs.length
    ? `${nameOfPair(pairKey())} · ${counted(own?.length ?? 0, "example")}`
    : "";
  setText(byId("examples-summary"), summary);
  const others = pairs.filter((pair) => pair !== pairKey()).map(nameOfPair);
  setText(
    byId("other-examples"),
    others.length ? `Those for ${others.join(", ")} are not used now.` : "",
  );
  setText(byId("examples-problem"), isUnsaved("examples") ? UNSAVED : "");
});
