// A file's card: how it is read, its labelled table, and for a document its passages.
import { element, markedText, pensFor, percent, quotation, say } from "./marking.js";

const CHOICES = {
  sheet: "The sheet",
  header: "Its first row",
  text_column: "The column with the texts",
  id_column: "The column with the ids",
  read_as: "Read it as",
  encoding: "Its encoding",
};
const WORDS = {
  header: { true: "names the columns", false: "is a text too" },
  read_as: { lines: "one text on each line", document: "a document", table: "a table" },
  id_column: { none: "none: number the rows" },
};

export function card({ file }) {
  const parts = [element("h3", { dir: "auto" }, file.name), element("p", { role: "status" }), element("a", {})];
  parts.push(element("button", { className: "plain" }, "Try again"));
  return element("div", { className: "file" }, ...parts, ...["choices", "rows", "document"].map((className) => element("div", { className })));
}

export function drawFile(made, entry, model, choose) {
  const [, status, link, again, choices, table, reading] = made.children;
  again.hidden = !entry.problem || Boolean(entry.refused || entry.preview?.problem);
  again.onclick = () => choose(entry);
  say(status, entry.problem ?? entry.status);
  status.className = entry.problem ? "warning" : entry.url ? "" : "working";
  link.download = `${entry.file.name.replace(/\.[^.]*$/, "")}-labelled.csv`;
  link.href = entry.url ?? "";
  say(link, entry.url && `Download ${link.download}`);
  if (made.passages !== entry.passages) {
    made.passages = entry.passages;
    reading.replaceChildren(...(entry.passages ? drawDocument(model, entry.passages) : []));
  }
  if (!entry.preview || made.preview === entry.preview) return;
  const { columns, rows, chosen } = (made.preview = entry.preview);
  const focused = choices.contains(document.activeElement) && document.activeElement.name;
  const title = (column) => (chosen.header !== "true" && /^\d+$/.test(column) ? `column ${Number(column) + 1}` : column);
  const selects = Object.entries(CHOICES).filter(([key]) => entry.preview.choices[key]).map(([key, question]) => {
    const shown = (value) => WORDS[key]?.[value] ?? (key.endsWith("column") ? title(value) : value);
    const options = entry.preview.choices[key].map((value) => new Option(shown(value), value, false, value === chosen[key]));
    const select = element("select", { name: key }, new Option("(not chosen)", ""), ...options);
    select.onchange = () => choose(entry, key, select.value);
    return element("label", { className: "note" }, question, select);
  });
  choices.replaceChildren(...selects);
  if (focused) choices.querySelector(`[name=${focused}]`)?.focus();
  table.hidden = chosen.read_as === "document";
  const line = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, { dir: "auto" }, cell)));
  table.replaceChildren(element("table", {}, line("th", columns.map(title)), ...rows.map((row) => line("td", row))));
}

// Each label lists its quotations, which lead to their places in the passages below.
function drawDocument(model, passages) {
  const namesIn = (found) => [...new Set([...found.most_specific, ...found.spans.map((span) => span.label)])];
  const counts = new Map();
  for (const name of passages.flatMap(namesIn)) counts.set(name, (counts.get(name) ?? 0) + 1);
  const names = [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a));
  const pens = pensFor(model, names);
  const kind = (name) => (model.labels.get(name).children.length ? " (only a category)" : "");
  const chip = (name) => element("bdi", {}, pens.coloured(name, "mark", {}, name), pens.number(name), kind(name));
  const places = new Map(names.map((name) => [name, []]));

  const items = passages.map((found) => {
    const { pieces, quotes } = markedText(found.text, found.spans, pens);
    const text = element("p", { dir: "auto", className: "passage" }, ...pieces);
    const labels = namesIn(found).flatMap((name) => {
      const own = quotes.get(name) ?? [quotation(Array.from(found.text), text)];
      places.get(name).push(element("li", {}, ...own));
      return [element("span", { className: "chip" }, chip(name), ` ${percent(found.probabilities[name])}`), " "];
    });
    const remark = found.skipped ? [`Skipped: ${found.skipped}.`] : labels;
    return element("li", { className: remark.length ? "" : "plain" }, text, element("p", { className: "note" }, ...remark));
  });
  const summaries = names.map((name) => element(
    "details", {},
    element("summary", {}, chip(name), `in ${counts.get(name)} of ${passages.length}`),
    element("p", { className: "note", dir: "auto" }, model.labels.get(name).description ?? ""),
    element("ul", { className: "note" }, ...places.get(name)),
  ));
  const list = element("ol", {}, ...items);
  const only = element("input", { type: "checkbox", onchange: () => list.classList.toggle("flagged", only.checked) });
  const isExplained = passages.some((found) => found.evidence === "explanation" && found.spans.length);
  return [
    ...summaries,
    isExplained ? element("p", { className: "note" }, "The marked words are those without which the model is less sure.") : "",
    names.length ? element("label", { className: "note" }, only, " Show only the passages with a label") : "",
    list,
  ];
}
