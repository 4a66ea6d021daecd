// Lights up the word that is pointed at, and its source, in the two texts and in the map.

import { byId, element } from "./dom.js";
import { currentResult, currentTranslation } from "./request.js";
import { memoized, state, watch } from "./state.js";
import { updateTranslation } from "./translating.js";
import { currentPlaces, sourceOf } from "./words.js";

const [input, output, map] = [byId("input"), byId("output"), byId("heat-map")];
// A text area cannot hold elements, so a copy of its text lies behind it.
const backdrop = byId("backdrop");

function alignBackdrop() {
  backdrop.style.width = `${input.clientWidth}px`;
  backdrop.scrollTop = input.scrollTop;
}

/** Scrolls `area` alone, never the page, to bring `inner` to its middle. */
function center(area, inner) {
  const [outer, { x, y }] = [area.getBoundingClientRect(), inner.getBoundingClientRect()];
  area.scrollBy(x - outer.x - outer.width / 2, y - outer.y - outer.height / 2);
}

const drawLit = memoized((result, sentence, word) => {
  for (const lit of document.querySelectorAll(".lit")) lit.classList.remove("lit");
  backdrop.replaceChildren();
  if (!result?.alignment || word === null) return;

  const column = sourceOf(result.alignment[sentence], word);
  const inOutput = output.querySelector(`[data-sentence="${sentence}"][data-word="${word}"]`);
  const inMap = [map.querySelectorAll("tbody th")[word], map.querySelectorAll("thead th")[column]];
  for (const one of [inOutput, ...inMap]) one?.classList.add("lit");
  const cell = inMap[0]?.parentElement.cells[column + 1];
  if (cell && !map.matches(":hover")) center(map, cell); // It must not move under the pointer.

  const span = currentPlaces()[sentence].source[column];
  if (!span) return;
  const mark = element("span", { className: "lit" }, state.text.slice(span.start, span.end));
  backdrop.append(state.text.slice(0, span.start), mark, `${state.text.slice(span.end)}\n`);
  alignBackdrop();
  center(input, mark);
  alignBackdrop();
});

watch(() => drawLit(currentResult(), currentTranslation()?.sentence, currentTranslation()?.word));

/** At a word of the output or a row of the map, or with null at nothing. */
function pointAt(target) {
  const translation = currentTranslation();
  if (!translation?.versions) return;
  const { sentence = translation.sentence, word } = target?.dataset ?? {};
  const place = { sentence: Number(sentence), word: target ? Number(word) : null };
  if (place.sentence !== translation.sentence || place.word !== translation.word) {
    updateTranslation(place);
  }
}

for (const area of [output, map]) {
  // Not `pointerover`, which also comes when the keys scroll a word under a resting pointer.
  area.onpointermove = area.onpointerdown = ({ target }) => pointAt(target.closest("[data-word]"));
  area.onpointerleave = ({ pointerType }) => pointerType === "touch" || pointAt(null);
}
output.onblur = () => pointAt(null);
output.onkeydown = (event) => {
  const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
  const words = [...output.querySelectorAll("[data-word]")];
  if (!step || !words.length) return;
  event.preventDefault();
  const forward = output.matches(":dir(rtl)") ? -step : step;
  const lit = words.findIndex((word) => word.classList.contains("lit"));
  const word = lit < 0 ? words[0] : words.at((lit + forward) % words.length);
  pointAt(word);
  center(output, word);
};
input.onscroll = alignBackdrop;
