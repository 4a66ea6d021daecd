// The two language pickers: fields that search a list, after WAI-ARIA's combobox pattern.

import { byId, element, setValue } from "./dom.js";
import { nameIn, nameOf, servedPair, sourcesIn, targetsOf } from "./languages.js";
import { currentTranslation } from "./request.js";
import { memoized, state, update, watch } from "./state.js";

const DETECT = { code: "auto", name: "Detect language" };

const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().trim();
const ownName = ({ code }) => (code === DETECT.code ? "" : nameIn(code, code));

/** By English name, own name or tag; a whole tag comes first, and then the start of a name. */
function search(languages, query) {
  const wanted = folded(query ?? "");
  const namesOf = (language) => [language.name, ownName(language)].map(folded);
  const tagged = languages.filter(({ code }) => folded(code) === wanted);
  const starting = languages.filter((language) =>
    namesOf(language).some((name) => name.startsWith(wanted)),
  );
  const containing = languages.filter((language) =>
    namesOf(language).some((name) => name.includes(wanted)),
  );
  return [...new Set([...tagged, ...starting, ...containing])];
}

function labelOf(side) {
  if (!state.server) return "";
  if (state[side] !== DETECT.code) return nameOf(state[side]);
  return state.detected && currentTranslation()
    ? `${nameOf(state.detected)} (detected)`
    : DETECT.name;
}

function setUp(side) {
  const [field, list, note] = [byId(side), byId(`${side}-list`), byId(`${side}-note`)];
  const opened = () => (state.picker?.side === side ? state.picker : null);
  const found = memoized((server, source, query) =>
    search(side === "source" ? [DETECT, ...sourcesIn()] : targetsOf(source), query),
  );
  const matches = (query) => found(state.server, state.source, query);

  /** A null query lists all, and leaves the chosen language in the field. */
  function open(query = null) {
    if (!state.server) return;
    const chosen = matches(query).findIndex(({ code }) => code === state[side]);
    update({ picker: { side, query, active: query ? 0 : Math.max(chosen, 0) } });
  }

  function close(changes = {}) {
    update({ ...changes, picker: null });
    if (document.activeElement === field) field.select(); // So that typing starts a new search.
  }

  function choose({ code }) {
    const wanted = { source: state.source, target: state.target, [side]: code };
    if (wanted.source === wanted.target) wanted.target = state.source;
    close(servedPair(wanted.source, wanted.target));
  }

  function option(language, index) {
    const own = ownName(language);
    const names = [
      element("span", {}, language.name),
      element("bdi", { className: "muted" }, own === language.name ? "" : own),
    ];
    return element(
      "li",
      { id: `${side}-${index}`, role: "option", onclick: () => choose(language) },
      ...names,
    );
  }

  const drawOptions = memoized((languages) => list.replaceChildren(...languages.map(option)));
  const scrollTo = memoized((active) => active?.scrollIntoView({ block: "nearest" }));

  watch(() => {
    const picker = opened();
    const languages = picker ? matches(picker.query) : [];
    setValue(field, picker?.query ?? labelOf(side));
    drawOptions(languages);
    list.hidden = !languages.length;
    note.textContent = picker && !languages.length ? "No such language is served here." : "";
    const active = list.children[picker?.active];
    for (const item of list.children) item.ariaSelected = String(item === active);
    field.ariaExpanded = String(!list.hidden);
    field.setAttribute("aria-activedescendant", active?.id ?? "");
    scrollTo(active);
  });

  field.onclick = () => {
    if (!opened()) open();
    if (opened()?.query === null) field.select();
  };
  // A click into the selected name would put the caret there, and a search would add to the name.
  field.onmousedown = (event) => {
    if (document.activeElement === field && !opened()?.query) event.preventDefault();
  };
  field.oninput = () => open(field.value);
  field.onblur = () => {
    const picker = opened();
    if (!picker) return;
    const language = matches(picker.query)[picker.active];
    // Leaving the field takes the active language; leaving the window does not.
    if (language && document.activeElement !== field) choose(language);
    else close();
  };
  list.onmousedown = (event) => event.preventDefault(); // The field keeps the focus.
  field.onkeydown = (event) => {
    if (event.isComposing) return;
    const picker = opened();
    const languages = picker ? matches(picker.query) : [];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && languages.length) {
      update({
        picker: { ...picker, active: (picker.active + step + languages.length) % languages.length },
      });
    } else if ((step || event.key === "Enter") && !picker) {
      open();
    } else if (event.key === "Enter" && languages[picker.active]) {
      choose(languages[picker.active]);
    } else if (event.key === "Escape") {
      close();
    } else {
      return;
    }
    event.preventDefault();
  };
}

setUp("source");
setUp("target");
