// Whatever comes from a text, a file or a model enters the page as text, never as markup.
const $ = (id) => document.getElementById(id);
const percent = (share) => `${Math.round(100 * share)}%`;
const MOST_ROWS = 2000; // a label with several parents is drawn under each

let labels = new Map();
let maxBytes = 0;
let single = false;
let threshold = null; // the model's own
let asking = null;
let lastFile = null;
let picture = null; // in base64
const rows = [];
const hues = new Map();

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function say(id, text) {
  $(id).textContent = text ?? "";
  $(id).hidden = !text;
}

async function call(path, options = {}) {
  if (options.body?.size > maxBytes) {
    throw new Error(`That is too large: the limit is ${maxBytes.toLocaleString()} bytes.`);
  }
  const token = $("token").value.trim();
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const reply = await fetch(path, { ...options, headers }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server does not answer.");
  });
  $("sign-in").hidden = reply.status !== 401;
  if (reply.status === 401) throw new Error(token ? "That token is wrong." : "");
  if (!reply.ok) throw new Error((await reply.json()).detail);
  return reply;
}

function hue(label) {
  if (!hues.has(label)) hues.set(label, Math.round(50 + 137.5 * hues.size) % 360);
  return hues.get(label);
}

function mark(text, names) {
  const made = element("mark", { title: names.join("; ") }, text);
  made.style.setProperty("--hue", hue(names.at(-1)));
  if (names.length > 1) {
    made.className = "under";
    made.style.setProperty("--under", hue(names.at(-2)));
  }
  return made;
}

// Offsets count code points, and a JavaScript string does not.
function marked(letters, spans) {
  const ends = spans.flatMap((span) => [span.start, span.end]);
  const cuts = [...new Set([0, letters.length, ...ends])].sort((a, b) => a - b);
  const longestFirst = spans.toSorted((a, b) => b.end - b.start - (a.end - a.start));
  return cuts.slice(1).map((end, at) => {
    const piece = letters.slice(cuts[at], end).join("");
    const over = longestFirst.filter((span) => span.start < end && span.end > cuts[at]);
    return over.length ? mark(piece, over.map((span) => span.label)) : piece;
  });
}

function finding(name, found, letters) {
  const quotes = found.spans
    .filter((span) => span.label === name)
    .map((span) => letters.slice(span.start, span.end).join(""))
    .flatMap((words) => [element("q", { dir: "auto" }, words), " "]);
  return element(
    "li", {},
    element("bdi", {}, mark(name, [name])), ` ${percent(found.probabilities[name])}`,
    element("p", { className: "note", dir: "auto" }, labels.get(name).description ?? ""),
    element("p", { className: "note" }, ...quotes),
  );
}

function box({ left, top, right, bottom, label }) {
  const made = element("span", { title: label });
  made.style.setProperty("--hue", hue(label));
  made.style.outlineOffset = `${(hue(label) % 4) * 2}px`; // so that one does not hide another
  made.style.inset = [top, 1 - right, 1 - bottom, left].map((share) => `${100 * share}%`).join(" ");
  return made;
}

function show(text, found) {
  $("result").hidden = !found;
  $("result").classList.remove("stale");
  for (const { name, summary, bar, figure } of rows) {
    bar.value = found?.probabilities[name] ?? 0;
    figure.textContent = found && !found.skipped ? percent(bar.value) : "";
    summary.classList.toggle("given", Boolean(found?.labels.includes(name)));
  }
  if (!found) return;
  const letters = Array.from(text);
  const names = [...new Set([...found.most_specific, ...found.spans.map((span) => span.label)])];
  names.sort((a, b) => found.probabilities[b] - found.probabilities[a]);
  const count = names.length ? `${names.length} found` : "Nothing found";
  $("count").textContent = found.skipped ? "Not labelled" : count;
  say("skipped", found.skipped && `Skipped: ${found.skipped}.`);
  $("found").replaceChildren(...names.map((name) => finding(name, found, letters)));
  $("marked").replaceChildren(...marked(letters, found.spans));
  $("picture").hidden = !found.boxes;
  $("boxes").replaceChildren(...(found.boxes ?? []).map(box));
  $("explained").hidden = found.evidence !== "explanation" || !found.spans.length;
}

async function ask() {
  asking?.abort();
  const { signal } = (asking = new AbortController());
  const text = $("text").value.toWellFormed();
  say("problem", "");
  if (!text.trim() && !picture) return show(text, null);
  $("result").ariaBusy = "true";
  const json = JSON.stringify({ texts: [text], images: picture && [picture], threshold, spans: true });
  const body = new Blob([json], { type: "application/json" });
  try {
    const reply = await call("predict", { method: "POST", body, signal });
    const [found] = (await reply.json()).predictions;
    if (!text.trim()) $("text").value = found.text; // what was read, which can be corrected
    if (found.text?.trim() === "") say("problem", "No words were read in this picture.");
    show(found.text ?? text, found);
  } catch (error) {
    if (signal.aborted) return;
    show(text, null);
    say("problem", error.message.replace("images.0: this", "This"));
  }
  $("result").ariaBusy = "false";
}

async function labelFile(file) {
  if (!file) return;
  lastFile = file;
  say("download", "");
  $("file-status").className = "";
  $("file-status").textContent = `Labelling ${file.name}…`;
  const query = new URLSearchParams({ name: file.name });
  if ($("column").value) query.set("text_column", $("column").value);
  if (threshold !== null) query.set("threshold", threshold);
  try {
    const reply = await call(`label-file?${query}`, { method: "POST", body: file });
    const table = await reply.blob();
    if (file !== lastFile) return;
    URL.revokeObjectURL($("download").href);
    $("download").href = URL.createObjectURL(table);
    $("download").download = `${file.name.replace(/\.[^.]*$/, "")}-labelled.csv`;
    say("download", `Download ${$("download").download}`);
    const notes = JSON.parse(reply.headers.get("X-Notes")).map((note) => `Note: ${note}`);
    $("file-status").textContent = ["Done.", ...notes].join(" ");
  } catch (error) {
    $("file-status").className = "warning";
    $("file-status").textContent = error.message;
  }
}

function setPicture(url) {
  picture = url?.split(",")[1] ?? null;
  if (url) $("image").src = url;
  $("forget").hidden = !url;
  $("text").value = "";
  ask();
}

function take(file) {
  $("column").value = ""; // it was the last file's
  if (!file?.type.startsWith("image/")) return labelFile(file);
  $("file-status").textContent = "";
  const reader = new FileReader();
  reader.onload = () => setPicture(reader.result);
  reader.readAsDataURL(file);
}

function branch(name) {
  const { children, description } = labels.get(name);
  const bar = element("progress", { max: 1, value: 0, ariaHidden: "true" });
  const figure = element("span", {});
  const summary = element("summary", {}, element("bdi", {}, name), bar, figure);
  rows.push({ name, summary, bar, figure });
  const about = element("p", { className: "note", dir: "auto" }, description ?? "No description.");
  const below = element("ul", {}, ...(rows.length < MOST_ROWS ? children : []).map(branch));
  return element("li", {}, element("details", {}, summary, about), below);
}

function setThreshold(value) {
  threshold = value;
  const own = [...new Set([...labels.values()].map((label) => label.threshold))];
  $("threshold").value = value ?? own.reduce((sum, one) => sum + one) / own.length;
  const usual = own.length > 1 ? "each label's own level" : `${percent(own[0])}, its own level`;
  $("sure").textContent = $("threshold").ariaValueText =
    value !== null ? percent(value) : single ? "it gives its likeliest label" : usual;
}

async function start() {
  try {
    const model = await (await call("model")).json();
    labels = new Map(model.labels.map((label) => [label.name, label]));
    ({ max_bytes: maxBytes, single } = model);
    $("name").textContent = `The model: ${model.name}`;
    const children = new Set(model.labels.flatMap((label) => label.children));
    rows.length = 0;
    $("tree").replaceChildren(...[...labels.keys()].filter((name) => !children.has(name)).map(branch));
    const needs = model.needs_images ? "This model needs a picture: drop one on the page." : "";
    say("caveat", `${needs} ${model.caveat ?? ""}`.trim());
    say("problem", "");
    setThreshold(null);
    $("tool").hidden = false;
    $("text").focus();
  } catch (error) {
    say("problem", error.message);
  }
}

function instead(handle) {
  return (event) => {
    event.preventDefault();
    handle(event);
  };
}

function askAgain() {
  ask();
  labelFile(lastFile);
}

$("sign-in").onsubmit = instead(start);
$("ask").onsubmit = instead(ask);
$("text").oninput = () => $("result").classList.add("stale");
$("text").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) ask();
};
$("threshold").oninput = () => setThreshold($("threshold").valueAsNumber);
$("threshold").onchange = askAgain;
$("reset").onclick = () => {
  setThreshold(null);
  askAgain();
};
$("file").onclick = () => { $("file").value = ""; }; // so that the same file can be chosen again
$("file").onchange = () => take($("file").files[0]);
$("forget").onclick = () => {
  setPicture(null);
  $("text").focus();
};
$("column").onchange = () => labelFile(lastFile);
document.ondragover = document.ondrop = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  if (event.type === "drop") take(event.dataTransfer.files[0]);
};
start();
