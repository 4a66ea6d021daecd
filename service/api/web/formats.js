// Tells what format a text seems to have.

import { memoized } from "./state.js";

export const FORMAT_NAMES = { text: "Plain text", html: "HTML", markdown: "Markdown", xml: "XML" };

const SAMPLE_LENGTH = 10_000;
const ELEMENTS =
  "a|article|b|body|button|code|div|em|h[1-6]|html|i|label|li|ol|p|pre|script|section|span|strong|style|table|td|ul";
const HTML = new RegExp(`<!doctype html|</(${ELEMENTS})>|<(br|hr)\\s*/?>|<img\\s`, "i");
// A fence, a heading, a table's rule, or a link. Lists and emphasis survive as plain text.
const MARKDOWN = /^(```|~~~|#{1,6} \S|\| ?:?-{3})|\[[^[\]\n]+\]\([^()\s]+\)/m;

// Elements in which a line may look like anything.
const VERBATIM = /<(pre|script|style|textarea)\b[^]*?(<\/\1>|$)|<!--[^]*?(-->|$)/gi;
const BREAKS =
  /<\/?(article|body|br|div|h[1-6]|hr|li|ol|p|pre|script|section|style|table|td|ul)\b/i;
const BARE_PARAGRAPH = /\n[ \t]*\n[^\s<]/;

/** Guesses HTML only where that loses no line break which the writer meant. */
export const guessFormat = memoized((text) => {
  const sample = text.slice(0, SAMPLE_LENGTH).trim();
  if (sample.startsWith("<?xml")) return "xml";
  if (/^<(!doctype html|html\b)/i.test(sample)) return "html";
  const prose = sample.replace(VERBATIM, "<>");
  if (MARKDOWN.test(prose)) return "markdown";
  if (!HTML.test(sample)) return "text";
  // Plain text keeps its lines, and the tags within them.
  if (!BREAKS.test(sample)) return sample.includes("\n") ? "text" : "html";
  return BARE_PARAGRAPH.test(prose) ? "markdown" : "html";
});
