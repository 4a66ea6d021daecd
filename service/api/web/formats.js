// Tells what format a text seems to have.

import { memoized } from "./state.js";

export const FORMAT_NAMES = { text: "Plain text", html: "HTML", markdown: "Markdown", xml: "XML" };

const SAMPLE_LENGTH = 10_000;
const ELEMENTS =
  "a|article|b|body|button|code|div|em|h[1-6]|html|i|label|li|ol|p|pre|script|section|span|strong|style|table|td|ul";
const HTML = new RegExp(`<!doctype html|</(${ELEMENTS})>|<(br|hr)\\s*/?>|<img\\s`, "i");
// A fence, a heading, a table's rule, or a link. Lists and emphasis survive as plain text.
const MARKDOWN = /^(```|~~~|#{1,6} \S|\| ?:?-{3})|\[[^[\]\n]+\]\([^()\s]+\)/m;

export const guessFormat = memoized((text) => {
  const sample = text.slice(0, SAMPLE_LENGTH).trimStart();
  if (sample.startsWith("<?xml")) return "xml";
  // Either can hold the other, so the start decides.
  if (sample.startsWith("<") && HTML.test(sample) && !sample.includes("\n```")) return "html";
  if (MARKDOWN.test(sample)) return "markdown";
  return HTML.test(sample) ? "html" : "text";
});
