"""This module writes and reads a run's files beside its result: scores, labels and spans."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import repeat, starmap
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeVar

from persuasion.base.errors import UserError, damaged_run_error, first_few
from persuasion.base.files import write_json
from persuasion.data.examples import Origin, Span, Spans, Split
from persuasion.data.record_writers import span_submission, write_records
from persuasion.data.taxonomy import LabelMatrix, Taxonomy
from persuasion.formats.result import RUN_FORMAT, Header, Result, read_result, versions
from persuasion.scoring import by_corpus, word_scores
from persuasion.scoring.decisions import Decision
from persuasion.scoring.intervals import measure
from persuasion.scoring.objective import objective_of
from persuasion.scoring.outcomes import Outcome
from persuasion.scoring.output import Output
from persuasion.scoring.scores import Scores

T = TypeVar("T")
SUFFIXES = {"scores": "parquet", "words": "safetensors"}
SOURCE_KEYS = ("corpus", "language", "enriched")
BY_SPLIT = ("scores", "predictions", "gold", "resamples", "words", "spans")
OWN_CODE = "code"  # a copy of the files that define the user's own parts


@dataclass(frozen=True)
class RunFiles:
    """These are the files of a run or an ensemble, just as they are stored."""

    path: Path

    @classmethod
    def write(
        cls,
        folder: Path,
        header: Header,
        decision: Decision,
        outcomes: Mapping[str, Outcome],
        details: Mapping[str, Any],
    ) -> "RunFiles":
        """Measure each split, and write all but result.json, which marks the folder as finished."""
        taxonomy, objective, metrics = decision.taxonomy, objective_of(header.metric), {}
        for split, outcome in outcomes.items():
            _write_outcome(folder, split, taxonomy, outcome)
            if outcome.examples.labels is not None:
                metrics[split], draws = measure(objective, taxonomy, outcome)
                if outcome.examples.sources:
                    metrics[split]["corpora"] = by_corpus.as_records(taxonomy, outcome)
                if not objective.tally:  # so that a report needs no user's code
                    write_json(_file(folder, "resamples", split), draws, indent=None)
        fields = {name: getattr(header, name) for name in header.model_fields_set}
        fields |= {"format": RUN_FORMAT, **details, **decision.to_dict(), "metrics": metrics}
        fields |= {"taxonomy": taxonomy.to_dict(), "versions": versions()}
        vars(files := cls(folder))["record"] = Result(
            **fields, finished_at=datetime.now(UTC).isoformat()
        )
        return files

    @cached_property
    def record(self) -> Result:
        return read_result(self.path / "result.json")

    @property
    def taxonomy(self) -> Taxonomy:
        """The taxonomy has the run's labels and their hierarchy."""
        return self.record.decision.taxonomy

    def scores(self, split: str) -> Scores:
        """Return the probabilities that the run gave to a held-out split.

        Args:
            split: The split's name, such as `"validation"` or `"test"`.

        Returns:
            The texts' `ids`, the `labels`, and the probabilities as `values`, [texts, labels].
        """
        return Scores.load(self._file("scores", split))

    def predicted(self, split: str) -> tuple[list[str], LabelMatrix]:
        """Return the labels that the run gave to a held-out split.

        Args:
            split: The split's name.

        Returns:
            The texts' ids, and a boolean matrix [texts, labels] that is closed under ancestors.
        """
        return self._predicted_labels(split)

    def gold(self, split: str) -> tuple[list[str], LabelMatrix]:
        """Return the gold labels of a held-out split, in the order of `predicted`.

        Args:
            split: The name of a split that has gold labels.

        Returns:
            The texts' ids, and a boolean matrix [texts, labels], masked where not judged.
        """
        examples = self._read("gold", split, self._as_examples)
        return list(examples.ids), examples.gold_matrix(self.taxonomy)

    def spans(self, split: str) -> list[Spans]:
        """Return the spans that the run marked in a split, in the order of `predicted`.

        Args:
            split: The split's name.

        Returns:
            A tuple of `Span` for each text.

        Raises:
            UserError: The run learnt no spans.
        """

        def parsed(row: Any) -> Spans:
            return tuple(
                Span(span["start"], span["end"], span["technique"]) for span in row["labels"]
            )

        if not self.record.span_labels:
            raise UserError(f"{self.path.name} learnt no spans. Train on some with head=evidence.")
        return self._read("spans", split, lambda rows: list(map(parsed, rows)))

    def gold_spans(self, split: str) -> list[Spans | None]:
        """Return the gold spans of a held-out split, in the order of `predicted`.

        Args:
            split: The split's name.

        Returns:
            A tuple of `Span` for each text, or None if it was not marked or the run learnt none.
        """
        return list(self.examples(split).spans or repeat(None, self.record.splits[split].examples))

    def examples(self, split: str) -> Split:
        """Return a split's examples without their texts, which a run does not store."""
        if split in self.record.metrics or split not in self.record.splits:
            return self._read("gold", split, self._as_examples)
        return Split(ids := self.predicted(split)[0], [""] * len(ids), None)

    def output(self, split: str) -> Output:
        """Return a split's scores, and its words' scores unless it was translated."""
        has_words = self.record.span_labels and self._file("spans", split).exists()
        words = word_scores.load(self._file("words", split)) if has_words else None
        return Output(self.scores(split).values, words)

    def outcome(self, split: str) -> Outcome:
        """Return a split's examples, scores and labels, without words and spans."""
        return Outcome(
            self.examples(split), Output(self.scores(split).values), self.predicted(split)[1]
        )

    def resamples(self, split: str) -> list[float]:
        """Return the value of a user's own metric on each bootstrap sample."""
        return self._read("resamples", split, lambda values: list(map(float, values)))

    def has_its_files(self) -> bool:
        files = (
            _file(self.path, kind, split) for split in self.record.metrics for kind in BY_SPLIT[:3]
        )
        try:
            return all(path.stat().st_size for path in files)
        except OSError:
            return False

    def _as_examples(self, rows: Any) -> Split:
        def column(key: str, parse: Callable[[Any], Any]) -> Any:
            return list(map(parse, rows)) if key in rows[0] else None

        def marked(row: Any) -> Spans | None:
            return None if row["spans"] is None else tuple(starmap(Span, row["spans"]))

        examples = Split(
            [row["id"] for row in rows],
            [""] * len(rows),
            [tuple(row["labels"]) for row in rows],
            groups=column("group", itemgetter("group")),
            spans=column("spans", marked),
            judged=column(
                "judged", lambda row: None if row["judged"] is None else (*row["judged"],)
            ),
            sources=column("corpus", lambda row: Origin(**{key: row[key] for key in SOURCE_KEYS})),
        )
        self.taxonomy.encode(list(set(examples.gold)))  # an unknown label is damage
        return examples

    def _predicted_labels(self, split: str) -> tuple[list[str], LabelMatrix]:
        def parsed(rows: Any) -> tuple[list[str], LabelMatrix]:
            return [row["id"] for row in rows], self.taxonomy.encode(
                [row["labels"] for row in rows]
            )

        return self._read("predictions", split, parsed)

    def _read(self, kind: str, split: str, parse: Callable[[Any], T]) -> T:
        path = self._file(kind, split)
        try:
            return parse(json.loads(path.read_text(encoding="utf-8")))
        except (OSError, ValueError, LookupError, TypeError, AttributeError, UserError) as error:
            raise damaged_run_error(path) from error

    def _file(self, kind: str, split: str) -> Path:
        stored_splits = list(self.record.metrics if kind == "gold" else self.record.splits)
        if split not in stored_splits:
            folds = " For the training texts, train with fold=all." if split == "train" else ""
            title = "gold labels" if kind == "gold" else kind
            raise UserError(
                f"{self.path.name} has {title} of {first_few(stored_splits)}, not of "
                f"{split!r}.{folds}"
            )
        return _file(self.path, kind, split)


def _file(folder: Path, kind: str, split: str) -> Path:
    return folder / kind / f"{split}.{SUFFIXES.get(kind, 'json')}"


def _write_outcome(folder: Path, split: str, taxonomy: Taxonomy, outcome: Outcome) -> None:
    examples, output = outcome.examples, outcome.output

    def rows(labels: LabelMatrix) -> list[dict[str, Any]]:
        pairs = zip(examples.ids, taxonomy.decode(labels), strict=True)
        return [{"id": text_id, "labels": row} for text_id, row in pairs]

    Scores(examples.ids, taxonomy.labels, output.scores).save(_file(folder, "scores", split))
    write_records(rows(outcome.labels), _file(folder, "predictions", split), "json")
    if output.words and outcome.spans:
        word_scores.save(output.words, _file(folder, "words", split))
        records = map(span_submission, examples.ids, outcome.spans)
        write_records(records, _file(folder, "spans", split), "json")
    if examples.labels is not None:
        gold = rows(taxonomy.encode(examples.labels))
        for row, group in zip(gold, examples.groups or (), strict=False):
            row["group"] = group
        for row, judged in zip(gold, examples.judged or (), strict=False):
            row["judged"] = judged
        for row, source in zip(gold, examples.sources or (), strict=False):
            row |= {key: getattr(source, key) for key in SOURCE_KEYS}
        for row, gold_spans in zip(gold, (outcome.spans and examples.spans) or (), strict=False):
            row["spans"] = gold_spans and [span[:3] for span in gold_spans]
        write_records(gold, _file(folder, "gold", split), "json")
