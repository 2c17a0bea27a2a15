"""What a user should know about a corpus before training on it."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import chain

from persuasion.base.console import counted
from persuasion.base.errors import some
from persuasion.corpora.splits import count_copies
from persuasion.data.examples import Corpus, Split
from persuasion.data.taxonomy import Taxonomy

LABELS_SHOWN = 30
OFTEN = 0.05  # of the rows


def data_report(corpus: Corpus, more: Mapping[str, str] | None = None) -> list[str]:
    """The sizes, then a line for each thing that is amiss. `more` has a remark by split."""
    splits = {"train": corpus.train, **corpus.held_out}
    if corpus.folds:
        del splits["validation"]
    sizes = (
        f"{name} {len(split):,}{'' if split.labels else ' (unlabelled)'}"
        for name, split in splits.items()
    )
    lines = [f"Corpus {corpus.name}: {', '.join(sizes)}; {len(corpus.taxonomy)} labels."]
    if corpus.inferred:
        lines.append(f"  Inferred labels: {some(corpus.taxonomy.labels, LABELS_SHOWN)}.")
    lines += _of_a_mixture(corpus)
    if unknown := sum(one is not None for one in corpus.train.judged or ()):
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
            notes = [f" {what}: {count:,}." for what, count in counts.items() if count]
            many = counted(len(texts), f"{kind}text")
            if key == "augment" or not added.split.sources:
                lines.append(f"  data.{key} adds {many} to training.{''.join(notes)}")
            else:
                lines.append(f"  Judged for nothing, and so of use only with a teacher: {many}.")

    if corpus.dropped_copies:
        copies = counted(corpus.dropped_copies, "example")
        lines.append(f"  Left out of train or validation, as copies of held-out texts: {copies}.")
    seen = corpus.taxonomy.closure(set(chain.from_iterable(corpus.all_train.gold)))
    if unseen := [label for label in corpus.taxonomy.labels if label not in seen]:
        lines.append(f"  Labels with no training example: {some(unseen)}.")
    lines += [f"  Warning: {one}" for one in label_warnings(corpus.taxonomy, corpus.train)]

    earlier: dict[str, Split] = {}
    for name, split in splits.items():
        notes = [warning.removesuffix(".") for warning in row_warnings(split)]
        for other, known in earlier.items():
            if shared := count_copies(split, known):
                notes.append(f"texts also in {other}: {shared:,}")
        notes += [more[name]] if more and name in more else []
        if notes:
            lines.append(f"  {name}: {'; '.join(notes)}.")
        earlier[name] = split
    return lines


def _of_a_mixture(corpus: Corpus) -> list[str]:
    """A line for each corpus."""
    if not corpus.train.sources:
        return []
    splits, lines = {"train": corpus.train, **corpus.held_out}, []
    sizes = {name: Counter(one.corpus for one in split) for name, split in splits.items()}
    sources = {one.corpus: one for one in corpus.train.sources or () if one}
    for name, about in corpus.about.items():
        said = [f"{split} {own[name]:,}" for split, own in sizes.items() if own[name]]
        if source := sources.get(name):
            said += [f"weight {source.weight:g}"] if source.weight != 1 else []
            said += ["enriched, so its base rates are not learnt"] if source.enriched else []
        kind = ["model-written"] if about.model_written else []
        lines += [f"  {name}: {', '.join(said + kind)}."] if said else []
    return lines


def label_warnings(taxonomy: Taxonomy, split: Split) -> list[str]:
    """Signs that the labels do not mean what their author meant."""
    rows, found = set(split.gold), []
    everywhere = set.intersection(*map(taxonomy.closure, rows))
    if everywhere and len(split) > 1:
        found.append(
            f"every row has {some(sorted(everywhere))}, which a constant gets right. That raises "
            "every score. Check how the labels were read, and the taxonomy's top."
        )
    for label, parents in taxonomy.parents.items():
        with_it = (row for row in rows if label in row) if len(parents) > 1 else ()
        named = {len(set(parents).intersection(row)) for row in with_it}
        if named and named <= set(range(1, len(parents))):
            found.append(
                f"{label!r} has the parents {some(parents)} and implies them all, but each of its "
                f"rows names only one or some. For separate labels, write the taxonomy and the "
                f"labels as paths, such as '{parents[0]} > {label}'."
            )
    return found


def row_warnings(split: Split) -> list[str]:
    found = []
    if repeated := [one for one, times in Counter(split.ids).items() if times > 1]:
        found.append(f"repeated ids {some(repeated)}.")
    if split.labels is not None and not any(split.labels) and not split.sources:
        found.append("no row has a label. If they are unknown, leave their column out.")
    if empty := sum(not text.strip() for text in split.texts):
        found.append(f"empty texts: {empty:,}.")
    if split.labels and len(set(split.texts)) < (1 - OFTEN) * len(split):
        labels = defaultdict(set)
        for example in split:
            labels[example.text].add(example.labels)
        if (torn := sum(len(sets) > 1 for sets in labels.values())) > OFTEN * len(labels):
            found.append(
                f"texts that come again with other labels: {torn:,} (to join their rows, set "
                "`id_column` to the text's column)."
            )
    return found
