// Reads a text as a model gets it, without markup, and keeps each character's place.

/** For an entity whose name is not known here. */
export const UNKNOWN = "\ufffd";

const ENTITIES = { amp: "&", apos: "'", gt: ">", lt: "<", nbsp: " ", quot: '"', rsquo: "'" };
const TAGS = [
  /<!--[^]*?-->/,
  /<(script|style)\b[^]*?<\/\1>/,
  /<\/?[a-z][\w-]*(:\w+)?(\s[^<>]*|\/)?>/,
];
// Fenced code, a link's address, emphasis and escapes.
const MARKDOWN = [/```[^]*?```/, /\]\([^()]*\)/, /[*\\]/];
const anyOf = (patterns) => new RegExp(patterns.map(({ source }) => source).join("|"), "gi");
const MARKUP = { html: anyOf(TAGS), xml: anyOf(TAGS), markdown: anyOf([...TAGS, ...MARKDOWN]) };
const ATTRIBUTE =
  /\b(?:alt|content|label|placeholder|title|value)\s*=\s*(?:"([^"]*)"|'([^']*)')/dgi;

function decoded(entity) {
  const name = entity.slice(1, -1);
  const point = name.startsWith("#") ? Number(`0${name.slice(1)}`) : NaN;
  return point <= 0x10ffff ? String.fromCodePoint(point) : (ENTITIES[name] ?? UNKNOWN);
}

/** Without the differences that the server makes before a model reads a text. */
function plain(character) {
  return character.toLowerCase().replace("ς", "σ").replace("’", "'").replace(/\s/, " ");
}

function characters(text, from, to, format) {
  const pattern = MARKUP[format] ? /&#?\w+;|[^]/gu : /[^]/gu;
  return [...text.slice(from, to).matchAll(pattern)].map(({ 0: written, index }) => ({
    value: plain(written.length > 2 ? decoded(written) : written),
    start: from + index,
    end: from + index + written.length,
  }));
}

/** The characters of the `body`, and those of each of the `attributes` that hold text. */
export function read(text, format) {
  const [body, attributes] = [[], []];
  let position = 0;
  for (const { 0: markup, index } of MARKUP[format] ? text.matchAll(MARKUP[format]) : []) {
    body.push(...characters(text, position, index, format));
    position = index + markup.length;
    for (const { indices } of markup.matchAll(ATTRIBUTE)) {
      const [start, end] = indices[1] ?? indices[2];
      attributes.push(characters(text, index + start, index + end, format));
    }
  }
  return { body: [...body, ...characters(text, position, text.length, format)], attributes };
}
