// The two language pickers, which offer only pairs that are served.

import { byId } from "./view.js";

const DETECT = "Detect language";

export class Pickers {
  #languages = new Map();
  #detected = null;
  #source = byId("source");
  #target = byId("target");

  get pair() {
    const { value } = this.#source;
    return { ...(value === "auto" ? {} : { source: value }), target: this.#target.value };
  }

  fill(languages) {
    const byName = [...languages].sort((a, b) => a.name.localeCompare(b.name));
    this.#languages = new Map(byName.map((language) => [language.code, language]));
    const sources = byName.filter(({ targets }) => targets.length);
    this.#source.replaceChildren(new Option(DETECT, "auto"), ...sources.map(option));
    const usual = this.#languages.get("en")?.targets[0] ?? sources[0].targets[0];
    this.refresh(usual);
  }

  refresh(wanted = this.#target.value) {
    const all = [...this.#languages.values()];
    const chosen = this.#languages.get(this.#source.value);
    const codes = new Set((chosen ? [chosen] : all).flatMap(({ targets }) => targets));
    this.#target.replaceChildren(...all.filter(({ code }) => codes.has(code)).map(option));
    if (codes.has(wanted)) this.#target.value = wanted;
    this.showDetected(null);
  }

  showDetected(code) {
    const isAuto = this.#source.value === "auto";
    this.#detected = isAuto && code ? (this.#languages.get(code) ?? this.#languages.get(code.split("-")[0])) : null;
    this.#source.options[0].text = this.#detected ? `${this.#detected.name} (detected)` : DETECT;
    const served = this.#languages.get(this.#target.value).targets.includes(this.#from);
    byId("swap").disabled = !served;
    byId("swap").title = served ? "Swap languages" : "The reverse pair is not served";
  }

  swap() {
    const from = this.#from;
    this.#source.value = this.#target.value;
    this.refresh(from);
  }

  get #from() {
    return this.#detected?.code ?? this.#source.value;
  }
}

const option = ({ code, name }) => new Option(name, code);
