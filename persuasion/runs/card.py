"""This module writes the card of a saved model or an export."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from persuasion.base.escaping import markdown_table, markdown_text
from persuasion.base.files import RESOURCES
from persuasion.data.examples import DESCRIBED
from persuasion.data.languages import Languages
from persuasion.formats.result import Mixed, Result
from persuasion.runs import corpus_table
from persuasion.runs.overview import REFITTED, never_predicted, remarks, score_table
from persuasion.scoring.metrics import judged_labels
from persuasion.scoring.objective import title_of

LIMITS = """\
## Limits

- It knows only the kind of example that it was trained on.
- Validation chose the epoch and the thresholds, so its scores are optimistic.
- Rare labels have few examples behind them, so their scores are unsure, and some are seldom found.
- A label describes a text's wording. It says nothing of its truth or its author's intent.
- The terms of the base model and of the training data apply to it.
"""
SEMEVAL_2021 = (
    "The memes are those of SemEval-2021 Task 6, labelled by Dimitrov et al. (2021), and free for "
    "general research use."
)
TERMS = {
    "semeval2021": SEMEVAL_2021,
    "semeval2021-spans": SEMEVAL_2021,
    "semeval2024": "The memes are those of SemEval-2024 Task 4 (Dimitrov et al., 2024). Check your "
    "agreement with its organisers before you pass this model on.",
    "semeval2021-images": "The memes were labelled by Dimitrov et al. (2021, at ACL), whose "
    "repository states no licence for the pictures.",
    "goemotions": "The comments are those of GoEmotions (Demszky et al., 2020), under CC BY 4.0.",
    "demo": "The demo corpus is under persuasion's MIT licence.",
}
GENRES = {
    **{name: "memes" for name in (*TERMS, "semeval2024-images") if name.startswith("semeval")},
    "goemotions": "Reddit comments",
    "demo": "invented memes",
}
ELSEWHERE = "On other genres and languages it has not been scored, and it may do much worse."
OWN_TERMS = "The terms of this data are not known to persuasion: state them before you share it."
GIVE_LABELS = ("persuasion", "mlflow")  # other libraries give only probabilities
TWO_THRESHOLDS = (
    "The threshold is the one that was chosen, on the scores before calibration. The calibrated "
    "threshold is the same cut in the probabilities that `predict` shows, so it differs by label."
)
ONLY_JUDGED = (
    "A label counts only in the corpora that judged it, so a category may have fewer gold texts "
    "than one of its labels."
)
OTHER_THRESHOLDS = "This export has other thresholds than those behind the scores above."
FROM_FP32 = "It was trained and scored in {}. This export is made from its weights in fp32."
AS_TRAINED = (
    "It was trained in {}. This export computes in that too where it can, and was checked in fp32."
)
IN_8_BITS = "This export computes in 8 bits. The scores above are the original's."


def model_card(result: Result, members: Sequence[Result] = ()) -> str:
    """Return the model's card in Markdown, with the metadata that the Hugging Face hub reads."""
    data, axes, bases = result.data, result.axes, _base_models([result, *members])
    name = f"{axes.get('model', axes['system'])} on {data.name}"
    is_mixture = any(corpus.train_examples for corpus in data.corpora.values())
    data_notes = [
        f"Trained on {data.train_examples:,} examples of {data.name} "
        f"({' + '.join(data.trained_on)}; data hash {data.hash})." * (data.name != DESCRIBED),
        data.caveat,
        f"Its training texts are in {languages}."
        if (languages := Languages(data.languages).names)
        else None,
        *_training_notes(result),
        None if is_mixture else TERMS.get(data.name.replace("2024-images", "2024"), OWN_TERMS),
    ]
    decision_notes = [
        f"Everything was chosen by {title_of(result.objective)}.",
        "It gives the likeliest leaf, whatever its score." if result.single else None,
        "Its probabilities and thresholds are calibrated on validation."
        if result.calibration
        else None,
        *remarks(result),
        never_predicted(result, 200),
    ]
    columns = corpus_table.of_result(result)
    rests_on = f" It rests on {markdown_text(', '.join(bases))}." if bases else ""
    sections = [
        f"---\n{yaml.safe_dump(_metadata(result, name, bases), sort_keys=False)}---\n",
        f"# {markdown_text(name)} ({result.hash})\n",
        f"A hierarchical multi-label text classifier, made with persuasion.{rests_on}\n",
        _where_it_was_scored(result),
        f"## Data\n\n{_paragraph(data_notes)}",
        *([_corpora(result)] if data.corpora else []),
        "## Settings\n\n" + markdown_table(["choice", "value"], list(axes.items())),
        f"## Scores\n\n{markdown_table(*score_table(result))}",
        *(
            [markdown_table(*corpus_table.matrix(columns)), corpus_table.NOTE + "\n"]
            if columns
            else []
        ),
        _paragraph(decision_notes),
        *([f"Each label, on {data.headline}:\n\n{_label_table(result)}"] * bool(result.scored)),
        _use("persuasion"),
        LIMITS,
    ]
    return "\n".join(sections)


def of_saved(folder: Path, result: Result | None) -> str:
    """Return the saved model's card, or a new one from its run if that has no metadata."""
    path = folder / "README.md"
    stored = path.read_text(encoding="utf-8") if path.exists() else _use("persuasion")
    return model_card(result) if result and not stored.startswith("---") else stored


def of_adapted(original: Path, summary: str) -> str:
    """Return the original's card under the adaptation's summary, and without the hub's scores."""
    stored = re.sub(r"(?ms)\A(---\n.*?)^model-index:.*?^---$", r"\1---", of_saved(original, None))
    old = "The rest of this card describes the original model, with its thresholds and its scores."
    section = f", adapted\n\n## Adaptation\n\n{summary}\n{old}\n\n## The original"
    card, has_title = re.subn(r"(?m)^# .*", lambda title: title[0] + section, stored, count=1)
    return card if has_title else f"# A model{section}\n\n{stored}"


def title_of_saved(folder: Path) -> str:
    title = re.search(r"(?m)^# (.*)", of_saved(folder, None))
    return title[1].replace("\\", "") if title else folder.name


def data_of_saved(folder: Path) -> list[str]:
    """Return what the saved model's card says that it learnt from."""
    card = of_saved(folder, None)
    section = re.search(r"(?ms)^## Data\n\n(.*?)(?=^## |\Z)", card)
    paragraph, _, table = (section[1] if section else "").partition("\n")
    rows = [row.split(" | ") for row in table.splitlines() if row.startswith("| ")][1:]
    sentences = [re.sub(r" \([^()]*data hash \w+\)", "", paragraph)]
    sentences += [f"{size} {genre or name[2:]}" for name, genre, size, *_ in rows if size != "0"]
    sentences += ["It was then adapted to a sample of other texts."] * ("\n## Adaptation\n" in card)
    return [re.sub(r"\\(.)", r"\1", sentence) for sentence in sentences if sentence]


def for_library(card: str, library: str, remarks: Sequence[str]) -> str:
    """Return the card for an export. `remarks` say how that differs from the original."""
    card = re.sub(r"(?m)^library_name: .*", f"library_name: {library}", card, count=1)
    if library == "sentence-transformers":
        card = card.replace("pipeline_tag: text-classification", "pipeline_tag: feature-extraction")
    use = _use(library, "".join(f"{line}\n\n" for line in remarks))
    return re.sub(r"(?ms)^## Use\n.*?(?=^## |\Z)", lambda _: f"{use}\n", card)


def _use(library: str, remark: str = "") -> str:
    names = [library] if library in GIVE_LABELS else ["windows", library, "deciding"]
    texts = ((RESOURCES / "usage" / f"{name}.md").read_text("utf-8") for name in names)
    return f"## Use\n\n{remark}{''.join(texts)}"


def _where_it_was_scored(result: Result) -> str:
    data, sentences = result.data, []
    for split, metrics in result.scored.items():
        if split.startswith("validation") and split != data.headline:
            continue
        language = result.splits[split].language
        # English is the default, which says nothing of a user's own data.
        if language == "en" and data.name not in GENRES and data.languages:
            language = data.languages[0]
        whole_split = {"corpus": f"{data.name}, {split}", "language": language, **metrics}
        genre = Mixed(
            genre=GENRES.get(data.name) if split not in result.settings.data.extra else None
        )
        records = metrics.get("corpora") or [whole_split | {"hF1": [metrics["hF1"]]}]
        sentences += corpus_table.in_words(records, {**data.corpora, whole_split["corpus"]: genre})
    bullets = "".join(f"- {markdown_text(sentence)}\n" for sentence in sentences)
    return f"## Where it was scored\n\n{bullets}\n{ELSEWHERE}\n"


def _corpora(result: Result) -> str:
    rows = [
        [
            name,
            corpus.genre or "",
            f"{corpus.train_examples:,}",
            _credit(corpus),
            corpus.terms or "not known",
        ]
        for name, corpus in result.data.corpora.items()
    ]
    return markdown_table(["corpus", "texts", "trained on", "by", "terms"], rows)


def _credit(corpus: Mixed) -> str:
    return corpus.credit or ("model-written and model-labelled" if corpus.model_written else "")


def _paragraph(sentences: Sequence[str | None]) -> str:
    return markdown_text(" ".join(filter(None, sentences))) + "\n"


def _base_models(results: Sequence[Result]) -> list[str]:
    """Return the hub ids of the pretrained models. A local folder has none."""
    trainings = (result.identity["training"] for result in results)
    fingerprints = (
        str(training.get(role)) for training in trainings for role in ("model", "embedder")
    )
    return list(
        dict.fromkeys(
            fingerprint.partition("@")[0] for fingerprint in fingerprints if "@" in fingerprint
        )
    )


def _metadata(result: Result, name: str, bases: list[str]) -> dict[str, Any]:
    """Return the card's front matter, as the Hugging Face hub reads it."""
    corpus = result.data.name
    scored = [
        {
            "task": {"type": "text-classification"},
            "dataset": {"type": corpus, "name": corpus, "split": split},
            "metrics": [
                {"type": key, "name": title_of(key), "value": round(float(metrics[key]), 4)}
                for key in ("hF1", "micro_f1", "macro_f1", "span_f1")
                if key in metrics
            ],
        }
        for split, metrics in result.scored.items()
    ]
    return {
        "library_name": "persuasion",
        "pipeline_tag": "text-classification",
        "language": result.data.languages
        if result.data.corpora
        else result.splits["validation"].language,
        **({"base_model": bases} if bases else {}),
        "tags": ["multi-label", "hierarchical"],
        "model-index": [{"name": name, "results": scored}],
    }


def _label_table(result: Result) -> str:
    decision = result.decision
    thresholds = {"threshold": decision.thresholds}
    thresholds |= {"calibrated threshold": decision.shown_thresholds} if decision.calibrator else {}
    rows = [
        [
            label,
            *(f"{values[decision.taxonomy.index[label]]:.3g}" for values in thresholds.values()),
            *(str(metrics[key]) for key in ("gold", "predicted")),
            *(f"{metrics[key]:.3f}" for key in ("precision", "recall", "f1")),
        ]
        for label, metrics in judged_labels(result.headline).items()
    ]
    table = markdown_table(["label", *thresholds, "gold", "predicted", "P", "R", "F1"], rows)
    notes = [TWO_THRESHOLDS] * bool(decision.calibrator) + [ONLY_JUDGED] * bool(result.data.corpora)
    return "\n\n".join([table, *notes])


def _training_notes(result: Result) -> list[str]:
    data, model, notes = result.data, result.settings.model, []
    training = result.identity["training"]
    if added := data.added_examples:
        kind = " model-written and model-labelled" if data.added_by_a_model else ""
        notes.append(f"Training also had {added:,}{kind} examples, on which nothing was scored.")
    if "teacher" in training:
        also = ", also on unlabelled texts" if result.settings.data.unlabelled else ""
        teacher = result.settings.teacher.model or f"the run {training['teacher'][0]}"
        notes.append(f"It learnt the probabilities of its teacher, {teacher}{also}.")
    if "freeze" in training:
        notes.append(f"The embeddings and the lowest {model.freeze} layers did not train.")
    if training.get("precision") == "int8":
        notes.append("Those layers computed in int8, also for the scores below.")
    if "layers" in training:
        notes.append(f"The layers above the lowest {model.layers} were dropped.")
    if "vision" in training:
        notes.append(f"It needs an image with each text, for {training['vision']['model']}.")
    if result.refit:
        notes.append(f"{REFITTED}.")
    return notes
