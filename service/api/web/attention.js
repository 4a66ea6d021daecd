// The attention map of one sentence.

import { byId, element, setText, setValue } from "./dom.js";
import { currentResult, currentTranslation } from "./request.js";
import { memoized, watch } from "./state.js";
import { updateTranslation } from "./translating.js";

const LABEL_WORDS = 6;

function heatMap({ source_tokens: sources, target_tokens: targets, weights }) {
  const heading = (word, scope) => element("th", { scope, title: word }, element("bdi", {}, word));
  const rows = targets.map((target, row) => {
    const peak = Math.max(...weights[row]);
    const cells = weights[row].map((weight, column) => {
      const share = `${Math.round(100 * weight)}%`;
      const cell = element("td", {
        title: `${sources[column]} → ${target}: ${share}`,
        ariaLabel: share,
      });
      cell.style.setProperty("--weight", `${Math.round((100 * weight) / peak)}%`);
      return cell;
    });
    const made = element("tr", {}, heading(target, "row"), ...cells);
    made.dataset.word = row;
    return made;
  });
  const head = element("tr", {}, element("td"), ...sources.map((word) => heading(word, "col")));
  return element("table", {}, element("thead", {}, head), element("tbody", {}, ...rows));
}

const drawMap = memoized((sentence) => {
  byId("heat-map").hidden = !sentence?.weights.length;
  byId("heat-map").replaceChildren(...(sentence?.weights.length ? [heatMap(sentence)] : []));
});

const drawSentences = memoized((sentences = []) => {
  const options = sentences.map(({ source_tokens: words }, index) => {
    const start = words
      .slice(0, LABEL_WORDS)
      .join(" ")
      .replace(/ (?=[.,;:!?])/g, "");
    return new Option(`${index + 1}. ${start}${words.length > LABEL_WORDS ? " …" : ""}`, index);
  });
  byId("sentence").hidden = options.length < 2;
  byId("sentence").replaceChildren(...options);
});

function noteOf(translation, sentences) {
  if (sentences?.length) return "Point at a word of the translation to light up its source.";
  if (sentences) return "No model was needed for this text.";
  return translation?.versionsNotice ?? "The source of each translated word appears here.";
}

watch(() => {
  const [translation, sentences] = [currentTranslation(), currentResult()?.alignment];
  setText(byId("attention-note"), noteOf(translation, sentences));
  drawSentences(sentences);
  setValue(byId("sentence"), String(translation?.sentence));
  drawMap(sentences?.[translation.sentence]);
});

byId("sentence").onchange = ({ target }) =>
  updateTranslation({ sentence: Number(target.value), word: null });
