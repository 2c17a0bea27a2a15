// A text with its marked words, and the quotations that lead to them.
export const $ = (id) => document.getElementById(id);
export const percent = (share) => `${Math.round(100 * share)}%`;
const LONGEST_QUOTE = 140; // letters

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function say(target, text) {
  if (target.textContent !== (text ?? "")) target.textContent = text ?? "";
  target.hidden = !text;
}

// A label has a colour, and for those who cannot tell colours apart, a number.
export function pensFor(model, names) {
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
  return { coloured, number };
}

// The shortest span colours the words, and each other one adds a line under them.
export function markedText(text, spans, { coloured, number }) {
  const letters = Array.from(text); // offsets count code points, and a string does not
  const cuts = [...new Set([0, letters.length, ...spans.flatMap((span) => [span.start, span.end])])];
  cuts.sort((a, b) => a - b);
  const shortestFirst = spans.toSorted((a, b) => a.end - a.start - (b.end - b.start));
  const startingAt = new Map();
  const pieces = cuts.slice(1).flatMap((end, at) => {
    const piece = letters.slice(cuts[at], end).join("");
    const over = shortestFirst.filter((span) => span.start < end && span.end > cuts[at]);
    if (!over.length) return [piece];
    let made = coloured(over[0].label, "mark", { title: over.map((span) => span.label).join("; ") }, piece);
    over.slice(1).forEach((span, depth) => {
      made = coloured(span.label, "span", { className: "under" }, made);
      made.style.setProperty("--depth", depth + 1);
    });
    startingAt.set(cuts[at], made);
    return [made, ...over.filter((span) => span.end === end).map((span) => number(span.label))];
  });
  const quotes = new Map(spans.map((span) => [span.label, []]));
  for (const { label, start, end } of spans) {
    quotes.get(label).push(quotation(letters.slice(start, end), startingAt.get(start)), " ");
  }
  return { pieces, quotes };
}

export function quotation(letters, place) {
  const words = letters.slice(0, LONGEST_QUOTE).join("") + (letters.length > LONGEST_QUOTE ? "…" : "");
  const link = element("a", { href: "#", className: "quote", dir: "auto" }, "“", element("q", {}, words), "”");
  link.onclick = (event) => {
    event.preventDefault();
    place.tabIndex = -1;
    place.focus({ preventScroll: true });
    place.scrollIntoView({ block: "center" });
  };
  return link;
}

export function finding(label, { found, level }, quotes, { coloured, number }) {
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
