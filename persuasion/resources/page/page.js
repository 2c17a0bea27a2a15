// The page's one state, and what each action does to it. Every change ends in `draw`.
import { draw } from "./drawing.js";
import { $ } from "./marking.js";
import { Unauthorised, call, latestOnly, pause } from "./requests.js";

const SETTLE = 400; // milliseconds for which the threshold must rest
const MOST_FILES = 20;
// What a file's earlier choices no longer mean once one of these has changed
const OUTDATES = { sheet: ["header", "text_column", "id_column"], read_as: ["header", "text_column", "id_column"] };
const FOR_A_TOKEN = "Give the token at the top of the page.";
const KEPT_TEXT = "persuasion text"; // in this tab's storage, so that reloading keeps it

const state = {
  model: null,
  trouble: null, // why there is none
  needsToken: false,
  threshold: null, // the model's own
  picture: null, // in base64
  wordsRead: null, // in a picture, and put into the empty box
  question: null, // the latest text and picture that were asked about
  working: false,
  edited: false, // the text, since its answer
  answer: null,
  problem: null,
  files: [], // each with its `choices`, `preview`, `status`, `problem`, `url` and `passages`
};
const [starting, asking, labelling] = [latestOnly(), latestOnly(), latestOnly()];

function change(changes, target = state) {
  Object.assign(target, changes);
  draw(state, choose);
}

function reveal(target) {
  target?.scrollIntoView({ block: target.offsetHeight > innerHeight ? "start" : "nearest" });
}

async function send(path, options) {
  try {
    const found = await call(path, { ...options, token: $("token").value.trim() });
    state.needsToken = false;
    return found;
  } catch (error) {
    state.needsToken ||= error instanceof Unauthorised;
    throw error;
  }
}

function faultOf(file) {
  const megabytes = (bytes) => `${(bytes / 1e6).toLocaleString("en", { maximumSignificantDigits: 3, roundingMode: "ceil" })} MB`;
  const limit = state.model.max_bytes;
  if (file instanceof File && !file.size) return `${file.name} is empty. Choose another file.`;
  return file.size > limit ? `That has ${megabytes(file.size)}, and the limit is ${megabytes(limit)}.` : null;
}

async function start() {
  const signal = starting();
  change({ trouble: null });
  try {
    const model = await send("model", { signal, seconds: 20 });
    change({ model: { ...model, labels: new Map(model.labels.map((label) => [label.name, label])) }, answer: null });
    $("text").focus();
    // What a missing token stopped is done now.
    if (state.question) ask(state.question, true);
    labelFiles(state.files.filter((entry) => entry.lacksToken), true);
  } catch (error) {
    if (!signal.aborted) change({ trouble: error.message || null });
  }
}

// `quietly` is for a new threshold: it waits for that to rest, and scrolls nowhere.
async function ask(question, quietly = false) {
  const signal = asking();
  const { text, picture } = question ?? {};
  if (!question) return change({ question, working: false, answer: null, problem: null });
  change({ question, working: true, problem: null, edited: quietly && state.edited });
  if (!quietly) reveal($("working"));
  try {
    await pause(quietly ? SETTLE : 0, signal);
    const sent = { texts: [text], threshold: state.threshold, spans: true, ...(picture && { images: [picture], previews: true }) };
    const body = new Blob([JSON.stringify(sent)], { type: "application/json" });
    const seconds = 30 + text.length / 100 + (picture ? 60 : 0);
    const [found] = (await send("predict", { body, signal, seconds })).predictions;
    const level = !state.model.single && sent.threshold;
    const answer = { found, level, text: found.text ?? text, remark: picture && !text.trim() ? takeWords(found) : null };
    change({ working: false, answer, picture: picture ?? null });
  } catch (error) {
    if (signal.aborted) return;
    const isOfThePicture = error.message.startsWith("images.0: this");
    const problem = error.message.replace("images.0: this", "This").replace(" Replace or remove it.", " Choose another.") || FOR_A_TOKEN;
    change({ working: false, answer: null, problem, question: isOfThePicture ? null : question });
  }
  if (!quietly) reveal($("answer"));
}

// A picture's words go into the box, where they can be corrected, unless the user's own are there.
function takeWords({ text: words, advice }) {
  const whose = words.trim() ? "These are the picture's words." : advice ? "" : "No words were read in this picture.";
  if ($("text").value.trim() && $("text").value !== state.wordsRead) {
    return `${whose} Your text is still in the box.`.trim();
  }
  $("text").value = state.wordsRead = words;
  keepText();
  return words.trim() ? null : whose;
}

// A correction keeps at least half of the words that were read, and adds no more than it keeps.
function corrects(text, wordsRead) {
  const wordsOf = (written) => new Set(written.toLowerCase().match(/\p{Script=Han}|[\p{L}\p{N}]+/gu));
  const [now, before] = [wordsOf(text), wordsOf(wordsRead)];
  const kept = [...before].filter((word) => now.has(word)).length;
  return kept > 0 && 2 * kept >= Math.max(now.size, before.size);
}

// A browser that refuses storage only forgets the text.
function withStorage(use) {
  try {
    use(sessionStorage);
  } catch {}
}

function keepText() {
  withStorage((storage) => storage.setItem(KEPT_TEXT, $("text").value));
}

function askAboutTheText() {
  const text = $("text").value.toWellFormed();
  const isThePictures = corrects(text, state.wordsRead ?? "") || state.model.needs_images || !text.trim();
  const picture = isThePictures ? state.picture : null;
  const problem = text.trim() || picture ? faultOf(new Blob([text])) : "Type or paste a text first, or drop a file.";
  problem ? refuse(problem) : ask({ text, picture });
}

function refuse(problem) {
  ask(null);
  change({ problem });
  reveal($("problem"));
}

function attach(file) {
  if (faultOf(file)) return refuse(faultOf(file));
  const signal = asking();
  const reader = new FileReader();
  reader.onload = () => {
    if ($("text").value !== state.wordsRead) state.wordsRead = null;
    if (!signal.aborted) ask({ text: "", picture: reader.result.split(",")[1] });
  };
  reader.onerror = () => refuse("That picture cannot be opened.");
  reader.readAsDataURL(file);
}

function take(list) {
  if (!state.model || !list.length) return;
  const [picture, ...morePictures] = [...list].filter((file) => file.type.startsWith("image/"));
  const others = [...list].filter((file) => file !== picture);
  if (picture) attach(picture);
  if (!others.length) return;
  const replaced = state.files.filter((entry) => others.some((file) => file.name === entry.file.name));
  replaced.forEach((entry) => URL.revokeObjectURL(entry.url));
  const refusal = (file, at) =>
    morePictures.includes(file) ? "The page looks at one picture at a time. Drop this one alone."
    : at >= MOST_FILES ? `The page takes ${MOST_FILES} files at a time. Drop this one again.`
    : faultOf(file);
  const files = others.map((file, at) => ({ file, choices: {}, refused: refusal(file, at) }));
  change({ files: [...files, ...state.files.filter((entry) => !replaced.includes(entry))] });
  labelFiles(files);
}

// Without a key, it only tries again.
function choose(entry, key = "", value = "") {
  for (const outdated of [key, ...(OUTDATES[key] ?? [])]) delete entry.choices[outdated];
  if (value) entry.choices[key] = value;
  // A column's position holds with a header and without, and its name does not.
  for (const column of key === "header" ? ["text_column", "id_column"] : []) {
    const position = entry.preview.columns.indexOf(entry.choices[column]);
    if (position >= 0) entry.choices[column] = String(position);
  }
  entry.isRead = false;
  labelFiles([entry]);
}

// These lose their results at once. Then all that have none are labelled, one after another.
async function labelFiles(outdated, quietly = false) {
  const signal = labelling();
  for (const entry of outdated) {
    URL.revokeObjectURL(entry.url);
    change({ url: null, passages: null, lacksToken: false, problem: entry.refused, status: "Waiting…" }, entry);
  }
  const show = (entry) => quietly || reveal($("files").children[state.files.indexOf(entry)]);
  show(outdated[0]);
  for (const entry of state.files.filter((one) => !one.url && !one.problem)) {
    try {
      await pause(quietly ? SETTLE : 0, signal);
      await labelFile(entry, signal);
    } catch (error) {
      if (signal.aborted) return;
      // The page has controls in the place of the reader's options.
      const problem = error.message.replace(/\s[^.]*`(id|text)_column`.*/s, " Choose below.") || FOR_A_TOKEN;
      change({ problem, lacksToken: error instanceof Unauthorised }, entry);
    }
    if (entry === outdated[0]) show(entry);
  }
}

async function labelFile(entry, signal) {
  const { file } = entry;
  const query = new URLSearchParams({ name: file.name, ...entry.choices });
  if (!entry.isRead) {
    change({ status: "Reading…" }, entry);
    const preview = await send(`preview-file?${query}`, { body: file, signal, seconds: 120 });
    change({ preview, isRead: true }, entry);
  }
  if (entry.preview.is_image) {
    change({ files: state.files.filter((one) => one !== entry) });
    return attach(file);
  }
  if (entry.preview.problem) throw new Error(entry.preview.problem);
  const { threshold } = state;
  const level = threshold === null ? "" : ` at ${Math.round(100 * threshold)}%`;
  if (threshold !== null) query.set("threshold", threshold);
  change({ status: `Labelling${level}…` }, entry);
  const isDocument = entry.preview.chosen.read_as === "document";
  query.set("reply", "json");
  if (isDocument) query.set("spans", true);
  const { csv, notes, predictions } = await send(`label-file?${query}`, { body: file, signal, seconds: 120 + file.size / 100 });
  const url = URL.createObjectURL(new Blob([csv], { type: "text/csv" }));
  change({ url, passages: isDocument ? predictions : null, status: [`Done${level}.`, ...notes.map((note) => (note.startsWith(file.name) ? note : note[0].toUpperCase() + note.slice(1)))].join(" ") }, entry);
}

function setThreshold(threshold) {
  change({ threshold });
  if (state.question) ask(state.question, true);
  labelFiles(state.files, true);
}

function instead(handle) {
  return (event) => {
    event.preventDefault();
    handle();
  };
}

$("sign-in").onsubmit = $("retry").onclick = instead(start);
$("ask").onsubmit = instead(askAboutTheText);
$("text").oninput = () => {
  keepText();
  change({ edited: true });
};
$("text").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) askAboutTheText();
};
$("threshold").oninput = () => setThreshold($("threshold").valueAsNumber);
$("reset").onclick = () => setThreshold(null);
$("file").onchange = () => {
  take([...$("file").files]);
  $("file").value = ""; // so that the same file can be chosen again
};
$("forget").onclick = () => {
  change({ picture: null, wordsRead: null });
  $("text").value.trim() ? askAboutTheText() : ask(null);
  $("text").focus({ preventScroll: true });
};
document.ondragover = document.ondrop = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  if (event.type === "drop") take(event.dataTransfer.files);
};
withStorage((storage) => ($("text").value ||= storage.getItem(KEPT_TEXT) ?? ""));
start();
