"""A run on disk. The folder is the truth; docs/runs.md describes each file."""

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import starmap
from pathlib import Path
from typing import Any, TypeVar, cast

import yaml

from persuasion import sharing
from persuasion.config import REPEATS, USUAL_METRIC, Part, Settings
from persuasion.console import log
from persuasion.data.corpora import Corpora
from persuasion.data.examples import Span, Spans
from persuasion.errors import UserError, damaged_run, some
from persuasion.files import remove, remove_abandoned, write_json, write_text
from persuasion.inference.card import model_card
from persuasion.runs import ranking, upgrades
from persuasion.runs.result import Result, read_result
from persuasion.saved_model import describe_model, is_whole
from persuasion.scoring import word_scores
from persuasion.scoring.decisions import Decision
from persuasion.scoring.scores import Scores
from persuasion.signals import HeldSignals
from persuasion.taxonomy import LabelMatrix, Taxonomy

T = TypeVar("T")
BY_SPLIT = ("scores", "predictions", "gold", "resamples", "words", "spans")
OUR_PINS = ("ensemble ", "sweep ", "a single run")  # any other line in keep.txt is a user's


class _Dumper(yaml.SafeDumper):
    """Quotes a name such as 1e3, which `--from` would read as a number."""


_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+.\d_]+[eE][-+]?\d+$"), None
)


@dataclass(frozen=True)
class Run:
    """A view of a run's folder, or of an ensemble's, which has the same files."""

    path: Path

    @classmethod
    def open(cls, path: Path | str) -> "Run":
        """A finished run."""
        run = cls(Path(path))
        if not run.finished:
            raise UserError(
                f"{path} is not a finished run: it has no result.json. Give a folder that "
                "`persuasion train` wrote, or run that command again to finish it."
            )
        return run

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def finished(self) -> bool:
        return (self.path / "result.json").is_file()

    @cached_property
    def result(self) -> Result:
        return upgrades.corrected(_with_result(self.path, read_result(self.path / "result.json")))

    @property
    def is_early(self) -> bool:
        """Whether 0.1.0 made it."""
        return upgrades.is_early(self.result)

    @cached_property
    def ranked_result(self) -> Result:
        """With `cross_fitted` and `constant`, which an early run has to work out."""
        return cast(Result, self.result | upgrades.standing(self)) if self.is_early else self.result

    def settings_for(self, corpora: Corpora) -> Settings:
        """Those that give the corpus as it had it."""
        settings = Settings.from_dict(self.result["settings"])
        with_copies = replace(settings, data=replace(settings.data, keep_copies=True))
        stored = self.result["data"]["hash"], self.result["identity"].get("added")
        corpora.as_on_disk(settings.data)  # a file's own fault says more than ours
        for one in (settings, with_copies) if self.is_early else (settings,):
            with suppress(UserError):
                if ((corpus := corpora.get(one)).content_hash, corpus.additions_hash) == stored:
                    return one
        raise UserError(f"The data has changed since {self.name} was trained. Train again.")

    @property
    def is_ensemble(self) -> bool:
        return self.result["kind"] == "ensemble"

    @property
    def hash(self) -> str:
        return self.result["hash"] if self.readable else self.name.rpartition("-")[2]

    @property
    def metric(self) -> str:
        """The name of the metric by which everything in it was chosen."""
        return str(self.metric_config["name"])

    @property
    def metric_config(self) -> Part:
        return self.result.get("metric", USUAL_METRIC)

    @property
    def merit(self) -> float:
        """Its cross-fitted metric on validation, by which it is compared with other runs."""
        return self.ranked_result.get("cross_fitted", self.metrics["validation"][self.metric])

    @property
    def is_a_run(self) -> bool:
        """Finished or not. A user's folder beside the runs is none."""
        named = re.fullmatch(r".+-[0-9a-f]{12}", self.name) and (self.path / "config.yaml").exists()
        return bool(named) or (self.finished and (self.path / "scores").is_dir())

    @property
    def state(self) -> str:
        if self.finished:
            return "finished" if self.readable and self._has_its_files() else "damaged"
        return "running" if self.is_running else "unfinished"

    @cached_property
    def planned(self) -> Any:
        """For a run without a result, what its config.yaml tells of `settings` and `axes`."""
        with suppress(OSError, yaml.YAMLError, UserError, TypeError, KeyError):
            stored = yaml.safe_load((self.path / "config.yaml").read_bytes())
            settings = Settings.from_dict(stored)
            axes = {key: stored[key]["name"] for key in ("system", "style", "threshold", "data")}
            if axes["system"] == "finetune":
                axes |= {key: stored[key]["name"] for key in ("head", "loss", "recipe")}
                axes["model"] = settings.model.label
            axes |= {key: str(stored[key]) for key in REPEATS if stored[key] is not None}
            return {"settings": stored, "axes": axes, "objective": settings.objective}
        return {"axes": {}}

    @cached_property
    def decision(self) -> Decision:
        return Decision.from_dict(self.taxonomy, dict(self.result))

    @property
    def is_running(self) -> bool:
        return sharing.is_held(self.path.parent, self.sign)

    @property
    def sign(self) -> str:
        """The lock that a command holds while it works in this folder."""
        return f"run-{self.name.rpartition('-')[2]}"

    @property
    def readable(self) -> bool:
        try:
            return bool(self.result)
        except (UserError, OSError):
            return False

    @property
    def headline(self) -> dict[str, Any]:
        """The metrics of the split that tables show."""
        return self.metrics[self.result["data"]["headline"]]

    @property
    def metrics(self) -> dict[str, dict[str, Any]]:
        """By split, for the splits that have gold labels."""
        return self.result["metrics"]

    @cached_property
    def taxonomy(self) -> Taxonomy:
        return Taxonomy(self.result["taxonomy"])

    @property
    def model(self) -> Path:
        return self.path / "model"

    @property
    def has_weights(self) -> bool:
        """A damaged model counts as none, so it is trained again when it is needed."""
        return self.model.is_dir() and is_whole(self.model)

    @property
    def staging(self) -> Path:
        """A finished run that is trained again for its weights stays whole until the very end."""
        return self.path / ".staging"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.safetensors"

    def scores(self, split: str) -> Scores:
        return Scores.load(self._file("scores", split, "parquet"))

    def groups(self, split: str) -> list[str] | None:
        """Each example's value in `data.group_column`, in the order of `gold`."""
        if "groups" not in self.metrics.get(split, ()):
            return None
        return self._read("gold", split, lambda rows: [row["group"] for row in rows])

    def has_spans(self, split: str) -> bool:
        """Whether it marked spans there. A translated split has none."""
        return "span_threshold" in self.result and self._file("spans", split, "json").exists()

    def spans(self, split: str) -> list[Spans]:
        """The predicted ones, in the order of `predicted`."""

        def parsed(row: Any) -> Spans:
            return tuple(Span(one["start"], one["end"], one["technique"]) for one in row["labels"])

        if "span_threshold" not in self.result:
            raise UserError(f"{self.name} learnt no spans. Train on some with head=evidence.")
        return self._read("spans", split, lambda rows: list(map(parsed, rows)))

    def gold_spans(self, split: str) -> list[Spans | None]:
        """None where nobody marked the text, or the run learnt no spans."""

        def parsed(row: Any) -> Spans | None:
            return None if row.get("spans") is None else tuple(starmap(Span, row["spans"]))

        return self._read("gold", split, lambda rows: list(map(parsed, rows)))

    def words(self, split: str) -> list[word_scores.WordScores]:
        return word_scores.load(self._file("words", split, "safetensors"))

    def resamples(self, split: str) -> list[float]:
        """Of a user's own metric: its value on each bootstrap sample."""
        return self._read("resamples", split, lambda values: list(map(float, values)))

    def predicted(self, split: str) -> tuple[list[str], LabelMatrix]:
        """Ids, and their predicted labels closed under ancestors."""
        ids, labels = self._labels("predictions", split)
        retuned = split == "validation" and upgrades.was_tuned_on_itself(self.result)
        return ids, upgrades.validation_labels(self) if retuned else labels

    def gold(self, split: str) -> tuple[list[str], LabelMatrix]:
        """Ids, in the order of `predicted`, and their gold labels closed under ancestors."""
        return self._labels("gold", split)

    def is_done(self, needs_weights: bool) -> bool:
        """Raises if it is damaged."""
        return self.finished and bool(self.result) and (not needs_weights or self.has_weights)

    def clear_scratch(self) -> None:
        """Only for whoever holds the lock of its training."""
        for leftover in (self.staging, *self.path.glob(".*.partial"), *self.path.glob(".tmp*")):
            remove(leftover)

    @contextmanager
    def in_work(self, settings: dict[str, Any]) -> Iterator[None]:
        """Make the folder ready, and show other commands that it is in use."""
        with sharing.lock(self.path.parent, self.sign):
            self._begin(settings)
            yield

    def _begin(self, settings: dict[str, Any]) -> None:
        self.clear_scratch()
        self.staging.mkdir(parents=True)
        if not self.finished:
            write_text(
                self.path / "config.yaml", yaml.dump(settings, None, _Dumper, sort_keys=False)
            )
        elif self.model.exists():
            log.warning("%s is damaged, and is made again.", self.model)

    def commit(self, result: Result) -> None:
        """Move the staged files in. All is written first, so a full disk harms nothing."""
        if (model := self.staging / "model").exists():
            describe_model(model, result, model_card(result))
        write_json(self.staging / "result.json", result)
        with HeldSignals():
            remove(self.path / "result.json")
            for name in (*BY_SPLIT, "model", "result.json"):
                remove(self.path / name)
                if (self.staging / name).exists():
                    (self.staging / name).rename(self.path / name)
            remove(self.checkpoint)
            remove(self.staging)

    def drop_weights(self) -> None:
        # Renamed first, so that half a model never passes for a whole one.
        remove(self.staging)
        remove(self.model.rename(self.staging))

    def pin(self, holder: str) -> None:
        """Keep any sweep from deleting the weights."""
        holders = self.pins
        if holder not in holders:
            write_text(self.path / "keep.txt", "".join(f"{one}\n" for one in [*holders, holder]))

    @property
    def pins(self) -> list[str]:
        path = self.path / "keep.txt"
        return path.read_text(encoding="utf-8").splitlines() if path.exists() else []

    @property
    def foreign_files(self) -> list[str]:
        """What a user has put into its folder."""
        ours = (*BY_SPLIT, "model", "result.json", "config.yaml", "keep.txt", self.checkpoint.name)
        return sorted(path.name for path in self.path.glob("[!.]*") if path.name not in ours)

    def _has_its_files(self) -> bool:
        names = ("scores/{}.parquet", "predictions/{}.json", "gold/{}.json")
        files = (f"{self.path}/{name.format(split)}" for split in self.metrics for name in names)
        try:
            return all(map(os.path.getsize, files))
        except OSError:
            return False

    def _labels(self, kind: str, split: str) -> tuple[list[str], LabelMatrix]:
        def parsed(rows: Any) -> tuple[list[str], LabelMatrix]:
            return [row["id"] for row in rows], self.taxonomy.encode([r["labels"] for r in rows])

        return self._read(kind, split, parsed)

    def _read(self, kind: str, split: str, parse: Callable[[Any], T]) -> T:
        path = self._file(kind, split, "json")
        try:
            return parse(json.loads(path.read_text(encoding="utf-8")))
        except (OSError, ValueError, KeyError, TypeError, UserError) as error:
            raise damaged_run(path) from error

    def _file(self, kind: str, split: str, suffix: str) -> Path:
        there = list(self.metrics if kind == "gold" else self.result["splits"])
        if split not in there:
            folds = " For the training texts, train with fold=all." if split == "train" else ""
            what = "gold labels" if kind == "gold" else kind
            raise UserError(f"{self.name} has {what} of {some(there)}, not of {split!r}.{folds}")
        return self.path / kind / f"{split}.{suffix}"


def ranked(
    folder: Path, result: Result, rests_on: Sequence[Run], votes: int | None = None
) -> Result:
    """The result of the files in that folder, with the score by which it is ranked."""
    return cast(Result, result | ranking.standing(_with_result(folder, result), rests_on, votes))


def _with_result(folder: Path, result: Result) -> Run:
    vars(run := Run(folder))["result"] = result
    return run


def all_runs(output_dir: Path) -> list[Run]:
    return [run for run in map(Run, sorted(output_dir.glob("[!.]*"))) if run.is_a_run]


def finished_runs(output_dir: Path | str) -> list[Run]:
    return [Run(path.parent) for path in sorted(Path(output_dir).glob("[!.]*/result.json"))]


def whole_runs(output_dir: Path | str) -> list[Run]:
    return [run for run in finished_runs(output_dir) if run.readable]


def runs_to_show(output_dir: Path | str) -> list[Run]:
    """The finished runs, of which there must be one. A damaged one is named and passed over."""
    if not (runs := finished_runs(output_dir)):
        raise UserError(f"{output_dir} has no finished run. Train first, or give --runs DIR.")
    for run in (run for run in runs if not run.readable):
        log.warning("Passing over %s: its result is damaged, or newer than this release.", run.path)
    return [run for run in runs if run.readable]


def tidy(output_dir: Path) -> None:
    """Remove what a killed command left, and nothing that is still of use."""
    with suppress(OSError):  # a folder that is read-only, or that another command is tidying
        remove_abandoned(output_dir)
        for run in map(Run, filter(Path.is_dir, output_dir.glob("[!.]*"))):
            remove_abandoned(run.path)
            if (run.checkpoint.exists() or any(run.path.glob(".*"))) and run.readable:
                _tidy_finished(run)


def _tidy_finished(run: Run) -> None:
    with sharing.if_free(run.path.parent, run.result["training_key"]) as free:
        if free:
            run.clear_scratch()
            # A checkpoint that is newer than the result is a training for weights that were gone.
            ended = (run.path / "result.json").stat().st_mtime
            if run.checkpoint.exists() and (
                run.has_weights or run.checkpoint.stat().st_mtime <= ended
            ):
                remove(run.checkpoint)
