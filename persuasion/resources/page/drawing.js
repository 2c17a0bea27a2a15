// The page, drawn from its state. Whatever comes from a text, a file or a model enters it as text.
import { card, drawFile } from "./files.js";
import { $, element, finding, markedText, pensFor, percent, say } from "./marking.js";

const MOST_ROWS = 2000; // a label with several parents is drawn under each

let rows = []; // of the tree
const drawnFrom = new Map();

// Parts that hold the focus, or are large, are drawn again only when what they show has changed.
function whenChanged(part, source, draw) {
  if (drawnFrom.get(part) !== source) draw();
  drawnFrom.set(part, source);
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
  state.files.forEach((entry, at) => drawFile($("files").children[at], entry, model, choose));
}

function drawModel(model) {
  const needs = model.needs_images ? "This model needs a picture: drop one on the page." : "";
  say($("caveat"), `${needs} ${model.caveat ?? ""}`.trim());
  say($("name"), model.name);
  const trained = model.languages ? `It learnt from texts in ${model.languages}. ` : "";
  const others = `${trained}It labels any language, so check it on some texts in yours.`;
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
  const names = [...new Set([...found.most_specific, ...found.spans.map((span) => span.label)])];
  names.sort((a, b) => found.probabilities[b] - found.probabilities[a]);
  const pens = pensFor(model, names);
  const { pieces, quotes } = markedText(answer.text, found.spans, pens);

  say($("count"), found.skipped ? "Not labelled" : counted(names, found.bare_categories));
  say($("skipped"), found.advice ?? (found.skipped && `Skipped: ${found.skipped}.`));
  say($("whose"), answer.remark);
  $("found").replaceChildren(...names.map((name) => finding(model.labels.get(name), answer, quotes.get(name) ?? [], pens)));
  $("marked").replaceChildren(...pieces);
  $("marked").hidden = !answer.text;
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

function box({ left, top, right, bottom, label }, names, { coloured, number }) {
  const made = coloured(label, "span", { title: label }, number(label));
  made.style.outlineOffset = `${(names.indexOf(label) % 4) * 3}px`; // so that one does not hide another
  made.style.inset = [top, 1 - right, 1 - bottom, left].map((share) => `${100 * share}%`).join(" ");
  return made;
}
