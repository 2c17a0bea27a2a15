"""This module reports what a user should know about a corpus before training on it."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import chain

from persuasion.base.console import pluralize
from persuasion.base.errors import first_few
from persuasion.corpora.splits import count_copies
from persuasion.data.examples import Corpus, Split
from persuasion.data.taxonomy import Taxonomy

LABELS_SHOWN = 30
OFTEN = 0.05  # of the rows


def data_report(corpus: Corpus, remarks: Mapping[str, str] | None = None) -> list[str]:
    """Return a line of sizes, then one for each thing that is amiss. `remarks` go by split."""
    splits = {"train": corpus.train, **corpus.held_out}
    if corpus.folds:
        del splits["validation"]
    sizes = (
        f"{name} {len(split):,}{'' if split.labels else ' (unlabelled)'}"
        for name, split in splits.items()
    )
    lines = [f"Corpus {corpus.name}: {', '.join(sizes)}; {len(corpus.taxonomy)} labels."]
    if corpus.inferred:
        lines.append(f"  Inferred labels: {first_few(corpus.taxonomy.labels, LABELS_SHOWN)}.")
    lines += _of_a_mixture(corpus)
    if unknown := sum(judged is not None for judged in corpus.train.judged or ()):
        lines.append(f"  Judged for only some labels: {unknown:,} of the training texts.")
    if corpus.folds:
        lines.append(f"  Refit: validation is the held-out scores of {len(corpus.folds)} folds.")
    for key, added in (("augment", corpus.added), ("unlabelled", corpus.unlabelled)):
        if added and len(added.split):
            kind = "model-written " if added.model_written else ""
            texts = added.split.texts
            counts = {
                "Left out, since they are also held out": added.left_out,
                "Also in train": count_copies(added.split, corpus.train),
                "Empty": sum(not text.strip() for text in texts),
            }
            notes = [f" {remark}: {count:,}." for remark, count in counts.items() if count]
            amount = pluralize(len(texts), f"{kind}text")
            if key == "augment" or not added.split.sources:
                lines.append(f"  data.{key} adds {amount} to training.{''.join(notes)}")
            else:
                lines.append(f"  Judged for nothing, and so of use only with a teacher: {amount}.")

    if corpus.dropped_copies:
        copies = pluralize(corpus.dropped_copies, "example")
        lines.append(f"  Left out of train or validation, as copies of held-out texts: {copies}.")
    learnt = corpus.taxonomy.closure(set(chain.from_iterable(corpus.all_train.gold)))
    if unseen := [label for label in corpus.taxonomy.labels if label not in learnt]:
        lines.append(f"  Labels with no training example: {first_few(unseen)}.")
    lines += [f"  Warning: {warning}" for warning in label_warnings(corpus.taxonomy, corpus.train)]

    earlier: dict[str, Split] = {}
    for name, split in splits.items():
        notes = [warning.removesuffix(".") for warning in row_warnings(split)]
        for other_name, other_split in earlier.items():
            if shared := count_copies(split, other_split):
                notes.append(f"texts also in {other_name}: {shared:,}")
        notes += [remarks[name]] if remarks and name in remarks else []
        if notes:
            lines.append(f"  {name}: {'; '.join(notes)}.")
        earlier[name] = split
    return lines


def _of_a_mixture(corpus: Corpus) -> list[str]:
    """Return a line for each corpus of a mixture."""
    if not corpus.train.sources:
        return []
    splits, lines = {"train": corpus.train, **corpus.held_out}, []
    sizes = {name: Counter(example.corpus for example in split) for name, split in splits.items()}
    sources = {source.corpus: source for source in corpus.train.sources or () if source}
    for name, about in corpus.about.items():
        facts = [f"{split} {counts[name]:,}" for split, counts in sizes.items() if counts[name]]
        if source := sources.get(name):
            facts += [f"weight {source.weight:g}"] if source.weight != 1 else []
            facts += ["enriched, so its base rates are not learnt"] if source.enriched else []
        if facts and about.model_labelled:
            facts.append("model-written" if about.model_written else "model-labelled")
        lines += [f"  {name}: {', '.join(facts)}."] if facts else []
    return lines


def label_warnings(taxonomy: Taxonomy, split: Split) -> list[str]:
    """Return any signs that the labels do not mean what their author meant."""
    rows, warnings = set(split.gold), []
    everywhere = set.intersection(*map(taxonomy.closure, rows))
    if everywhere and len(split) > 1:
        warnings.append(
            f"every row has {first_few(sorted(everywhere))}, which a constant gets right. That "
            "raises every score. Check how the labels were read, and the taxonomy's top."
        )
    for label, parents in taxonomy.parents.items():
        with_it = (row for row in rows if label in row) if len(parents) > 1 else ()
        parents_named = {len(set(parents).intersection(row)) for row in with_it}
        if parents_named and parents_named <= set(range(1, len(parents))):
            warnings.append(
                f"{label!r} has the parents {first_few(parents)} and implies them all, but each of "
                "its rows names only one or some. For separate labels, write the taxonomy and the "
                f"labels as paths, such as '{parents[0]} > {label}'."
            )
    return warnings


def row_warnings(split: Split) -> list[str]:
    """Return any signs of faulty rows, such as repeated ids or empty texts."""
    warnings = []
    if repeated := [name for name, times in Counter(split.ids).items() if times > 1]:
        warnings.append(f"repeated ids {first_few(repeated)}.")
    if split.labels is not None and not any(split.labels) and not split.sources:
        warnings.append("no row has a label. If they are unknown, leave their column out.")
    if empty := sum(not text.strip() for text in split.texts):
        warnings.append(f"empty texts: {empty:,}.")
    if split.labels and len(set(split.texts)) < (1 - OFTEN) * len(split):
        labels = defaultdict(set)
        for example in split:
            labels[example.corpus, example.text].add(example.labels)
        if (torn := sum(len(sets) > 1 for sets in labels.values())) > OFTEN * len(labels):
            warnings.append(
                f"texts that come again with other labels: {torn:,} (to join their rows, set "
                "`id_column` to the text's column)."
            )
    return warnings
