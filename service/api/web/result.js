// The translation, with its notices, warnings and figures.

import { offerCopy } from "./copying.js";
import { byId, element, setText } from "./dom.js";
import { nameOf } from "./languages.js";
import { drawDownload, loadingNotice } from "./models.js";
import { currentResult, currentTranslation } from "./request.js";
import { memoized, state, watch } from "./state.js";
import { translateAgain } from "./translating.js";
import { textSoFar } from "./typing.js";
import { currentPlaces } from "./words.js";

const MOST_ANNOUNCED = 500; // Characters that a screen reader is given unasked.

const output = byId("output");

const reasonOf = (sentence) => sentence?.warnings?.map(({ message }) => message).join(" ") ?? "";

/** The elements for a sentence's words, and for the reason of its warning, each with its span. */
function piecesOf(text, alignment, spans, sentence) {
  const reason = reasonOf(alignment[sentence]);
  const pieces = spans.flatMap((span, word) => {
    if (!span) return [];
    const node = element("span", {}, text.slice(span.start, span.end));
    Object.assign(node.dataset, { sentence, word }, reason && { warned: "" });
    return [{ ...span, node }];
  });
  // Neighbours with one reason, such as the parts of a sentence, give it once.
  if (!reason || !pieces.length || reason === reasonOf(alignment[sentence + 1])) return pieces;
  const last = pieces.at(-1).end;
  const end = last + text.slice(last).match(/^\p{P}*/u)[0].length;
  const node = element("small"); // The style sheet shows the reason, so that it is never copied.
  node.dataset.reason = reason;
  return [...pieces, { start: end, end, node }];
}

/** Draws the text. Each word with a place becomes an element that can be pointed at. */
const drawText = memoized((text, places, alignment) => {
  const pieces = (places ?? []).flatMap(({ target }, sentence) =>
    piecesOf(text, alignment, target, sentence),
  );
  const parts = [];
  let position = 0;
  for (const { start, end, node } of pieces.sort((a, b) => a.start - b.start)) {
    if (start < position) continue; // It is in a tag that stands within another word.
    parts.push(text.slice(position, start), node);
    position = end;
  }
  output.replaceChildren(...parts, text.slice(position));
});

function selectLine(number) {
  const lines = state.text.split("\n");
  const start = lines.slice(0, number - 1).reduce((sum, line) => sum + line.length + 1, 0);
  const input = byId("input");
  input.setSelectionRange(start, start); // Focusing scrolls to a caret, but not to a selection.
  input.focus();
  input.setSelectionRange(start, start + (lines[number - 1]?.length ?? 0));
}

function warningItem({ where, message }) {
  if (!where) return element("li", {}, message);
  const [, line] = where.match(/^line (\d+)$/) ?? [];
  const place = line
    ? element("button", { className: "link", onclick: () => selectLine(Number(line)) }, where)
    : where;
  return element("li", {}, place, `: ${message}`);
}

const drawReply = memoized((reply) => {
  const { usage, timing, translations } = reply ?? {};
  const duration = (ms) =>
    ms < 1000 ? `${ms.toFixed(ms < 10 ? 1 : 0)} ms` : `${(ms / 1000).toFixed(2)} s`;
  const show = (id, text) => setText(byId(id), usage?.output_tokens ? text() : "–");
  show("first-token", () => duration(timing.first_token_ms));
  show("total", () => duration(timing.total_ms));
  show("speed", () =>
    Math.round((1000 * usage.output_tokens) / timing.total_ms).toLocaleString("en"),
  );
  show("cached", () => {
    const share = usage.cached_input_tokens / usage.input_tokens;
    return `${Math.floor(100 * share)}% of the text`;
  });
  const { exact_match: isExact, models = [] } = translations?.[0] ?? {};
  setText(byId("route"), isExact ? "From your examples" : models.join(" → "));
  byId("warnings").replaceChildren(...(translations?.[0].warnings ?? []).map(warningItem));
});

function noticeOf(translation) {
  if (state.needsKey && state.text) return "Enter an API key at the top of the page to go on.";
  if (translation?.reply?.translations[0].source === state.target && /\p{L}/u.test(state.text)) {
    return `This looks like ${nameOf(state.target)} already. If not, choose its language above.`;
  }
  return (translation?.phase === "waiting" && loadingNotice()) || translation?.notice || "";
}

watch(() => {
  const [translation, result] = [currentTranslation(), currentResult()];
  const phase = translation?.phase;
  const text = result?.text ?? (translation ? textSoFar(translation) : "");
  drawText(text, currentPlaces(), result?.alignment);
  output.lang = state.target ?? "";
  output.ariaBusy = String(phase === "waiting" || phase === "arriving");
  output.classList.toggle("outdated", phase === "waiting");

  byId("announcement").lang = output.lang;
  setText(byId("announcement"), result?.text.slice(0, MOST_ANNOUNCED) ?? "");
  setText(byId("notice"), noticeOf(translation));
  drawDownload(byId("download"), phase === "waiting");
  byId("notice").classList.toggle("error", phase === "failed");
  byId("try-again").hidden = phase !== "failed";
  drawReply(translation?.reply);
});

offerCopy(byId("copy"), () => currentResult()?.text);
byId("try-again").onclick = () => {
  translateAgain();
  output.focus();
};
