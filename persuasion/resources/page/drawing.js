// The page, drawn from its state. Whatever comes from a text, a file or a model enters it as text.
export const $ = (id) => document.getElementById(id);
const percent = (share) => `${Math.round(100 * share)}%`;
const MOST_ROWS = 2000; // a label with several parents is drawn under each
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
};

let rows = []; // of the tree
const drawnFrom = new Map();

// Parts that hold the focus, or are large, are drawn again only when what they show has changed.
function whenChanged(part, source, draw) {
  if (drawnFrom.get(part) !== source) draw();
  drawnFrom.set(part, source);
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function say(target, text) {
  if (target.textContent !== (text ?? "")) target.textContent = text ?? "";
  target.hidden = !text;
}

export function draw(state, choose) {
  const { model, answer } = state;
  say($("starting"), state.trouble ?? (model || state.needsToken ? "" : "Asking the server for its model…"));
  $("starting").className = state.trouble ? "warning" : "working";
  $("retry").hidden = !state.trouble || state.needsToken;
  $("sign-in").hidden = !state.needsToken;
  $("tool").hidden = !model;
  if (!model) return;
  whenChanged("model", model, () => drawModel(model));
  drawThreshold(state);
  $("forget").hidden = !state.picture;
  say($("problem"), state.problem);
  $("working").hidden = !state.working;
  $("result").classList.toggle("stale", state.working || state.edited);
  $("outdated").hidden = !state.edited;
  whenChanged("answer", answer, () => drawAnswer(model, answer));
  whenChanged("files", state.files, () => $("files").replaceChildren(...state.files.map(card)));
  state.files.forEach((entry, at) => drawFile($("files").children[at], entry, choose));
}

function drawModel(model) {
  const needs = model.needs_images ? "This model needs a picture: drop one on the page." : "";
  say($("caveat"), `${needs} ${model.caveat ?? ""}`.trim());
  say($("name"), model.name);
  const trained = model.languages ? `It learnt from texts in ${model.languages}. ` : "";
  const others = `${trained}It labels any language, but check it on one that it has not learnt.`;
  say($("languages"), model.reads ? `It reads ${model.reads}, and skips other languages.` : others);
  const learnt = model.learnt_from.length ? model.learnt_from : ["Its card does not say."];
  $("learnt").replaceChildren(...learnt.map((line) => element("li", {}, line)));

  const branch = (name) => {
    const { children, description } = model.labels.get(name);
    const bar = element("progress", { max: 1, value: 0, ariaHidden: "true" });
    const figure = element("span", {});
    const summary = element("summary", {}, element("bdi", {}, name), bar, figure);
    rows.push({ name, summary, bar, figure });
    const about = element("p", { className: "note", dir: "auto" }, description ?? "No description.");
    const below = element("ul", {}, ...(rows.length < MOST_ROWS ? children : []).map(branch));
    return element("li", {}, element("details", {}, summary, about), below);
  };
  const children = new Set([...model.labels.values()].flatMap((label) => label.children));
  rows = [];
  $("tree").replaceChildren(...[...model.labels.keys()].filter((name) => !children.has(name)).map(branch));
}

function drawThreshold({ model, threshold }) {
  const own = [...new Set([...model.labels.values()].map((label) => label.threshold))];
  $("threshold").value = threshold ?? own.reduce((sum, one) => sum + one) / own.length;
  const usual = own.length > 1
    ? `each label has its own level, from ${percent(Math.min(...own))} to ${percent(Math.max(...own))}. Move this to set one for all`
    : `${percent(own[0])}, its own level`;
  $("sure").textContent = $("threshold").ariaValueText =
    threshold !== null ? percent(threshold) : model.single ? "it gives its likeliest label" : usual;
}

function drawAnswer(model, answer) {
  const found = answer?.found;
  $("result").hidden = !found;
  for (const { name, summary, bar, figure } of rows) {
    bar.value = found?.probabilities[name] ?? 0;
    figure.textContent = found && !found.skipped ? percent(bar.value) : "";
    summary.classList.toggle("given", Boolean(found?.labels.includes(name)));
  }
  if (!found) return;
  const letters = Array.from(answer.text); // offsets count code points, and a string does not
  const names = [...new Set([...found.most_specific, ...found.spans.map((span) => span.label)])];
  names.sort((a, b) => found.probabilities[b] - found.probabilities[a]);

  // A label has a colour, and for those who cannot tell colours apart, a number.
  const coloured = (name, tag, properties, ...children) => {
    const made = element(tag, properties, ...children);
    made.style.setProperty("--hue", model.labels.get(name).hue);
    return made;
  };
  const number = (name) => {
    const made = element("sup", {});
    made.dataset.number = names.indexOf(name) + 1;
    return made;
  };
  const pens = { coloured, number };

  say($("count"), found.skipped ? "Not labelled" : counted(names, found.bare_categories));
  say($("skipped"), found.skipped && `Skipped: ${found.skipped}.`);
  say($("whose"), answer.remark);
  $("found").replaceChildren(...names.map((name) => finding(model.labels.get(name), answer, letters, pens)));
  $("marked").replaceChildren(...marked(letters, found.spans, pens));
  $("marked").hidden = !letters.length;
  $("picture").hidden = !found.preview;
  if (found.preview) $("image").src = found.preview;
  $("boxes").replaceChildren(...(found.boxes ?? []).map((one) => box(one, names, pens)));
  $("explained").hidden = found.evidence !== "explanation" || !found.spans.length;
}

function counted(names, categories) {
  const leaves = names.length - categories.length;
  const bare = categories.length === 1 ? "1 category" : `${categories.length} categories`;
  if (!categories.length) return leaves ? `${leaves} found` : "Nothing found";
  return leaves ? `${leaves} found, and ${bare}` : `Only ${bare}`;
}

// The shortest span colours the words, and each other one adds a line under them.
function marked(letters, spans, { coloured, number }) {
  const cuts = [...new Set([0, letters.length, ...spans.flatMap((span) => [span.start, span.end])])];
  cuts.sort((a, b) => a - b);
  const shortestFirst = spans.toSorted((a, b) => a.end - a.start - (b.end - b.start));
  return cuts.slice(1).flatMap((end, at) => {
    const piece = letters.slice(cuts[at], end).join("");
    const over = shortestFirst.filter((span) => span.start < end && span.end > cuts[at]);
    if (!over.length) return [piece];
    let made = coloured(over[0].label, "mark", { title: over.map((span) => span.label).join("; ") }, piece);
    over.slice(1).forEach((span, depth) => {
      made = coloured(span.label, "span", { className: "under" }, made);
      made.style.setProperty("--depth", depth + 1);
    });
    return [made, ...over.filter((span) => span.end === end).map((span) => number(span.label))];
  });
}

function finding(label, { found, level }, letters, { coloured, number }) {
  const quotes = found.spans
    .filter((span) => span.label === label.name)
    .flatMap((span) => [element("q", { dir: "auto" }, letters.slice(span.start, span.end).join("")), " "]);
  const isBare = found.bare_categories.includes(label.name);
  const why = label.marks_words
    ? "the label comes from the text as a whole, and no words stand out."
    : "the model has not learnt to mark words for this label.";
  return element(
    "li", {},
    element("bdi", {}, coloured(label.name, "mark", {}, label.name)),
    quotes.length ? number(label.name) : "",
    ` ${percent(found.probabilities[label.name])}`,
    level === false ? "" : element("span", { className: "note" }, ` (it needs ${percent(level ?? label.threshold)})`),
    element("p", { className: "note", dir: "auto" }, label.description ?? ""),
    isBare ? element("p", { className: "note" }, `Only a category: the model is not sure which of ${label.children.join(", ")}.`) : "",
    element("p", { className: "note" }, ...(quotes.length || isBare ? quotes : [`No words are marked: ${why}`])),
  );
}

function box({ left, top, right, bottom, label }, names, { coloured, number }) {
  const made = coloured(label, "span", { title: label }, number(label));
  made.style.outlineOffset = `${(names.indexOf(label) % 4) * 3}px`; // so that one does not hide another
  made.style.inset = [top, 1 - right, 1 - bottom, left].map((share) => `${100 * share}%`).join(" ");
  return made;
}

function card({ file }) {
  const parts = [element("h3", { dir: "auto" }, file.name), element("p", { role: "status" }), element("a", {})];
  parts.push(element("button", { className: "plain" }, "Try again"));
  return element("div", { className: "file" }, ...parts, element("div", { className: "choices" }), element("div", { className: "rows" }));
}

function drawFile(made, entry, choose) {
  const [, status, link, again, choices, table] = made.children;
  again.hidden = !entry.problem || Boolean(entry.refused || entry.preview?.problem);
  again.onclick = () => choose(entry);
  say(status, entry.problem ?? entry.status);
  status.className = entry.problem ? "warning" : entry.url ? "" : "working";
  link.download = `${entry.file.name.replace(/\.[^.]*$/, "")}-labelled.csv`;
  link.href = entry.url ?? "";
  say(link, entry.url && `Download ${link.download}`);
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
  const line = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, { dir: "auto" }, cell)));
  table.replaceChildren(element("table", {}, line("th", columns.map(title)), ...rows.map((row) => line("td", row))));
}
