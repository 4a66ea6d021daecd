// Puts results on the page. Text only ever becomes text nodes, never markup.

export const byId = (id) => document.getElementById(id);

export function element(name, properties = {}, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

export function showMessages(kind, messages) {
  byId("messages").replaceChildren(...messages.map((text) => element("p", { className: kind }, text)));
}

export function showFigures(reply) {
  const { usage, timing, translations } = reply ?? {};
  const duration = (ms) => (ms < 1000 ? `${ms.toFixed(ms < 10 ? 1 : 0)} ms` : `${(ms / 1000).toFixed(2)} s`);
  const show = (id, text) => (byId(id).textContent = usage?.output_tokens ? text() : "–");
  show("first-token", () => duration(timing.first_token_ms));
  show("total", () => duration(timing.total_ms));
  show("speed", () => Math.round((1000 * usage.output_tokens) / timing.total_ms).toLocaleString("en"));
  show("cached", () => {
    const share = usage.cached_input_tokens / usage.input_tokens;
    return share === 1 ? "Cached" : share ? `${Math.floor(100 * share)}% cached` : "Not cached";
  });
  byId("route").textContent = translations?.[0].models.join(" → ") ?? "";
}

export function showAlternatives(alternatives, note, onPick) {
  byId("no-alternatives").hidden = alternatives.length > 0;
  byId("no-alternatives").textContent = note;
  const items = alternatives.map(({ text, score }) => {
    const scored = element("span", { className: "muted", title: "Score" }, score.toFixed(2));
    return element("li", {}, element("button", { onclick: () => onPick(text) }, element("bdi", {}, text), scored));
  });
  byId("alternative-list").replaceChildren(...items);
}

export function showAttention(alignments) {
  const picker = byId("sentence");
  picker.hidden = alignments.length < 2;
  picker.replaceChildren(...alignments.map((_, index) => new Option(`Sentence ${index + 1}`, index)));
  picker.onchange = () => {
    const chosen = alignments[picker.value];
    byId("heat-map").replaceChildren(...(chosen ? [heatMap(chosen)] : []));
  };
  picker.onchange();
}

function heatMap({ source_tokens: sources, target_tokens: targets, weights }) {
  const plain = (token) => token.replace(/^[▁Ġ](?=.)/u, "");
  const heading = (token, scope) => element("th", { scope }, element("bdi", {}, plain(token)));
  const rows = targets.map((target, row) => {
    const peak = Math.max(...weights[row]);
    const cells = weights[row].map((weight, column) => {
      const share = `${Math.round(100 * weight)}%`;
      const cell = element("td", { title: `${plain(sources[column])} → ${plain(target)}: ${share}`, ariaLabel: share });
      cell.style.setProperty("--weight", `${(100 * weight) / peak}%`);
      return cell;
    });
    return element("tr", {}, heading(target, "row"), ...cells);
  });
  const head = element("tr", {}, element("td"), ...sources.map((token) => heading(token, "col")));
  return element("table", {}, element("thead", {}, head), element("tbody", {}, ...rows));
}

/** Browsers offer the clipboard only on HTTPS and localhost; elsewhere the text is selected. */
export async function copy(button, source) {
  const label = (button.dataset.label ??= button.textContent);
  try {
    await navigator.clipboard.writeText(source.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(source);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  setTimeout(() => (button.textContent = label), 1500);
}
