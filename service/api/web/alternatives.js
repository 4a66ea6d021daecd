// Other translations to pick from. The first one stays in the list.

import { differences } from "./differences.js";
import { byId, element, setText } from "./dom.js";
import { currentTranslation } from "./request.js";
import { memoized, watch } from "./state.js";
import { pickVersion } from "./translating.js";

const list = byId("versions");

function marked(text, spans) {
  const parts = spans.flatMap(({ start, end }, index) => [
    text.slice(spans[index - 1]?.end ?? 0, start),
    element("mark", {}, text.slice(start, end)),
  ]);
  return [...parts, text.slice(spans.at(-1)?.end ?? 0)];
}

function choice(parts, version) {
  const onchange = () => pickVersion(version);
  return element(
    "label",
    {},
    element("input", { type: "radio", name: "version", onchange }),
    element("bdi", { lang: currentTranslation().request.target }, ...parts),
    element("span", { className: "muted" }, version ? "" : "Original"),
  );
}

const drawChoices = memoized((versions) => {
  if (!(versions?.length > 1)) return list.replaceChildren();
  const texts = versions.map(({ text }) => text);
  const parts = differences(texts).map((spans, version) => marked(texts[version], spans));
  list.replaceChildren(...parts.map(choice));
});

function noteOf(translation) {
  if (!translation?.versions)
    return translation?.versionsNotice ?? "Other ways to say it appear here.";
  return translation.versions.length > 1 ? "" : "There are none for this text.";
}

watch(() => {
  const translation = currentTranslation();
  setText(byId("alternatives-note"), noteOf(translation));
  drawChoices(translation?.versions);
  list
    .querySelectorAll("input")
    .forEach((radio, version) => (radio.checked = version === translation.version));
});

// Typing and pasting go on in the text. The arrow keys and Tab stay with the list.
list.onkeydown = ({ key, ctrlKey, metaKey, altKey }) => {
  const isShortcut = (ctrlKey && !altKey) || metaKey; // AltGr comes as Ctrl with Alt.
  const isTyping = key.length === 1 || ["Backspace", "Enter", "Dead", "Process"].includes(key);
  if (isShortcut ? key === "v" : isTyping) byId("input").focus();
};
