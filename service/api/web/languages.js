// Which pairs are served, and which of them the page is set to.

import { state } from "./state.js";

const served = () => state.server?.languages ?? [];

export function sourcesIn(languages = served()) {
  return languages.filter(({ targets }) => targets.length);
}

export function targetsOf(source, languages = served()) {
  const sources = languages.filter(({ code }) => source === "auto" || code === source);
  const codes = new Set(sources.flatMap(({ targets }) => targets));
  return languages.filter(({ code }) => codes.has(code));
}

export function isServed(source, target) {
  return targetsOf(source).some(({ code }) => code === target);
}

/** The wanted source and target, as far as they are served. */
export function servedPair(wantedSource, wantedTarget, languages = served()) {
  const source = sourcesIn(languages).some(({ code }) => code === wantedSource)
    ? wantedSource
    : "auto";
  const targets = targetsOf(source, languages).map(({ code }) => code);
  const browsers = navigator.languages.map(languageOf).filter((code) => code !== "en");
  const fromEnglish = languages.find(({ code }) => code === "en")?.targets ?? [];
  const candidates = [wantedTarget, ...browsers, "de", "en", ...fromEnglish, ...targets];
  return { source, target: candidates.find((code) => targets.includes(code)) };
}

/** The chosen source or the detected one, or else the likeliest of those that are served. */
export function assumedSource() {
  if (state.source !== "auto") return state.source;
  if (state.detected) return state.detected;
  const sources = served().filter(({ targets }) => targets.includes(state.target));
  return (sources.find(({ code }) => code === "en") ?? sources[0])?.code;
}

export const languageOf = (tag) => tag.split("-")[0];

export const pairKey = () => `${assumedSource()}:${state.target}`;

export function nameOf(code) {
  return served().find((language) => language.code === code)?.name ?? nameIn("en", code);
}

export const nameOfPair = (key) => key.split(":").map(nameOf).join(" to ");

/** Says that a detected language is not served. Both languages are given by name. */
export function notServedNotice(source, target) {
  const cause = `This looks like ${source}, which this server cannot translate into ${target}.`;
  return `${cause} If it is another language, choose that above.`;
}

export function nameIn(language, code) {
  try {
    return new Intl.DisplayNames(language, { type: "language" }).of(code);
  } catch {
    return code; // A model may name its languages as it likes.
  }
}
