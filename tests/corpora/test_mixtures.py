"""Several corpora in one run, their folds, and the tables of models against corpora."""

import json
import re
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    QuietHandler,
    cli,
    mlflow_runs,
    refusal,
    runs,
    serving,
    start,
    table,
    train,
    wait_for,
    write_rows,
)

import persuasion
from persuasion import load_corpus, semeval
from persuasion.base.files import digest
from persuasion.corpora.builtin import CATALOGUE, passages
from persuasion.corpora.loading import Corpora
from persuasion.pipeline.training import arguments_of_fit
from persuasion.pipeline.training_plan import TrainingPlan

TFIDF = ["system=tfidf", "tracking=false", "data.taxonomy=infer"]
MIXED = "data.train=[news.json,chat.json,made.jsonl]"


@pytest.fixture
def files():
    """Two corpora that people labelled, and a model-written one."""
    for name, size in (("news", 60), ("chat", 30), ("made", 10)):
        rows = [
            {"text": f"{word} in the {name} {n}", "labels": [word] * (word != "calm")}
            for n, word in zip(range(size), ["anger", "fear", "calm"] * 20, strict=False)
        ]
        write_rows(f"{name}.json", rows)
    lines = (json.dumps(row | {"written_by": "a model"}) for row in rows)
    Path("made.jsonl").write_text("\n".join(lines))


def arranged(*overrides):
    return Corpora().get(persuasion.compose(*TFIDF, *overrides))


def sizes(split):
    return dict(Counter(one.corpus for one in split))


def test_each_corpus_has_its_own_layout_map_language_and_weight(files):
    Path("años.csv").write_text("frase;clase\n" + "".join(f"ira {n};ira\n" for n in range(20)))
    Path("map.yaml").write_text("ira: anger")
    own = "text_column:frase,label_column:clase,label_map:map.yaml,language:es,weight:3"
    settings = persuasion.compose(*TFIDF, f"data.train=[news.json,{{path:'años.csv',{own}}}]")
    plan = TrainingPlan(settings)
    examples, _, session = arguments_of_fit(plan)

    assert plan.corpus.name == "news+años" and plan.corpus.taxonomy.labels == ("anger", "fear")
    assert {(one.source.language, one.labels) for one in examples if one.corpus == "años"} == {
        ("es", ("anger",))
    }
    assert session.weights[:, 0].tolist() == [1] * 48 + [3] * 16
    assert persuasion.compose("data.train=[años.csv,b c.csv]").data.train == ["años.csv", "b c.csv"]


def test_a_corpus_is_cut_alike_in_every_mixture_and_folds_keep_its_share(files):
    alone, mixed = arranged("data.train=[news.json]"), arranged(MIXED)
    assert sizes(mixed.train) == {"news": 48, "chat": 24, "made": 10}
    assert sizes(test := mixed.evaluation["test"]) == {"news": 6, "chat": 3}
    assert test.ids[:6] == alone.evaluation["test"].ids and mixed.caveat is None
    for fold in range(3):
        corpus = arranged(MIXED, "folds=3", f"fold={fold}")
        assert sizes(corpus.validation) == {"news": 18, "chat": 9}
        assert sizes(corpus.train) == {"news": 36, "chat": 18, "made": 10}


def test_a_mixture_may_be_scored_on_files_of_its_own(files):
    corpus = arranged("data.train=[news.json,made.jsonl]", "data.validation=chat.json")
    assert sizes(corpus.train) == {"news": 54, "made": 10}
    assert sizes(corpus.validation) == {"chat": 30}
    assert (
        corpus.evaluation["test"].ids == arranged("data.train=[news.json]").evaluation["test"].ids
    )


def test_mixtures_that_differ_in_a_weight_are_two_runs_that_are_ranked_together(files):
    both = [train(*TFIDF, f"data.train=[news.json,{{path:chat.json,weight:{n}}}]") for n in (1, 9)]
    assert both[0].result["training_key"] != both[1].result["training_key"]
    assert persuasion.find_run("best").path in [run.path for run in both]


def test_a_neutral_corpus_that_is_left_out_scores_the_share_left_alone(files):
    texts = [
        f"{word} in the news, {n} again"
        for n in range(10)
        for word in ("calm", "calm too", "anger")
    ]
    write_rows("plain.json", [{"text": text, "labels": []} for text in texts])
    run = train(*TFIDF, "data.train=[news.json,plain.json,chat.json]", "fold_by=corpus", "fold=1")
    flagged = run.metrics["validation"]["corpora"][0]["flagged"][0]
    assert 0 < flagged < 1 and run.validation_score == pytest.approx(1 - flagged)


def test_no_test_means_none_also_where_a_corpus_has_its_own(files):
    for data in ("data.train=[news.json,{path:chat.json,test:made.jsonl}]", MIXED):
        assert arranged(data).evaluation and not arranged(data, "data.test=none").evaluation
    assert list(train(*TFIDF[:2], "data=demo", "data.test=none").metrics) == ["validation"]


def test_folds_without_a_fold_say_that_they_do_nothing(files):
    idle = "folds=3 alone does not cross-validate"
    assert idle in cli("train", *TFIDF, MIXED, "folds=3").err
    assert idle not in cli("train", *TFIDF, MIXED, "folds=3", "fold=0").err


def test_no_corpus_trains_on_a_copy_of_another_ones_held_out_text(files):
    shutil.copy("news.json", "again.json")
    mixed = "data.train=[news.json,chat.json,{path:again.json,train_only:true}]"
    for more in ([], ["fold=1"], ["fold_by=corpus", "fold=0"]):
        corpus = arranged(mixed, *more)
        assert not any(set(one.texts) & set(corpus.train.texts) for one in corpus.held_out.values())


@pytest.mark.parametrize(
    ("entries", "said"),
    [
        ("[news.json,flic]", "'flicc'"),
        ("[news.json,news.json]", "'news' twice"),
        ("[news.json,{path:chat.json,wieght:2}]", "entry 2 has no option 'wieght'"),
        ("[{path:news.json,weight:0}]", "entry 1: weight=0"),
        ("[]", "empty list"),
        ("[made.jsonl]", "only train"),
        ("[news.json] fold_by=corpus fold=0", "two corpora"),
        ("[news.json,chat.json] fold_by=corpus", "fold=all"),
    ],
)
def test_a_mistake_in_the_list_is_named(files, entries, said):
    assert said in refusal("train", *TFIDF, *f"data.train={entries}".split())


@pytest.mark.parametrize("system", ["tfidf", "finetune"])
def test_the_base_rate_of_an_enriched_corpus_is_not_the_models(tiny, system):
    """Nothing in the texts tells the label or the corpus, so only the rates can be learnt."""
    for name, every in (("wild", 10), ("collected", 2)):
        rows = [{"text": "the same", "labels": ["fear"] * (n % every == 0)} for n in range(100)]
        write_rows(f"{name}.json", rows)
    write_rows("held.json", [{"text": "held", "labels": ["fear"]}])
    write_rows("other.json", [{"text": "other", "labels": ["fear"]}])
    Path("labels.yaml").write_text("[fear, anger]")
    usual = ["tracking=false", "data.taxonomy=labels.yaml", "data.validation=held.json"]
    usual += ["data.test=other.json"]
    usual += [f"system={system}", f"model.name={tiny()}", "epochs=1", "batch_size=200", "lr=1e-3"]

    def rate(options):
        entries = f"data.train=[wild.json,{{path:collected.json,judged:[fear]{options}}}]"
        model = persuasion.load(train(*usual, "recipe=small", entries).path)
        return model.predict("the same").probabilities["fear"]

    assert rate("") == pytest.approx(0.1, abs=0.04)
    assert rate(",enriched:false") == pytest.approx(0.3, abs=0.08)


def test_an_enriched_corpus_does_not_pull_the_threshold_down(files):
    rows = [{"text": f"calm in the news {n} again", "labels": ["anger"]} for n in range(300)]
    write_rows("dense.json", rows)
    write_rows("few.json", rows[:1])
    entry = "{path:few.json,validation:dense.json,enriched:%s}"
    chosen = [
        train(*TFIDF, f"data.train=[news.json,{entry % one}]").result["thresholds"]["anger"]
        for one in ("true", "false")
    ]
    assert chosen[0] >= 0.4 > chosen[1]


def test_leaving_a_corpus_out_chooses_nothing_on_it(files):
    fold = [*TFIDF, MIXED, "fold_by=corpus", "fold=1", "evaluate=false"]
    corpus, first = arranged(*fold[3:]), train(*fold)
    assert sizes(corpus.train) == {"news": 48, "made": 10}
    assert (sizes(corpus.validation), sizes(corpus.tuning)) == ({"chat": 27}, {"news": 6})
    assert "without-chat" in first.name and first.validation_score == first.headline["hF1"]

    rows = json.loads(Path("chat.json").read_text())
    write_rows("chat.json", [row | {"labels": ["anger", "fear"]} for row in rows])
    second = train(*fold)
    assert second.result["thresholds"] == first.result["thresholds"]
    assert second.validation_score < first.validation_score


@pytest.mark.slow
def test_a_sweep_over_mixtures_gives_one_table_of_settings_against_corpora(files):
    mixtures = f"{MIXED},[news.json,chat.json]"
    cli("train", "-m", *TFIDF, mixtures, "fold_by=corpus", "refit=true", "keep=all")
    cli("train", *TFIDF, MIXED, "fold_by=corpus", "fold=all", "ensemble.method=mean")
    assert "Leave one corpus out" in cli("report").out
    for name, news in (("left-out", "54"), ("corpora", "6")):
        rows = [one for one in table(f"reports/all/{name}.csv") if one["measure"] == "hF1"]
        assert {one["examples"] for one in rows if one["corpus"] == "news"} == {news}
        assert len({one["setting"] for one in rows}) >= 2
        assert all(float(r["low"]) <= float(r["value"]) <= float(r["high"]) for r in rows)

    again = next(run for run in runs() if "refit" in run.result)
    cli("train", "--from", again.path / "config.yaml", "refit=false", "fold=0", "output_dir=again")
    assert runs("again")[0].result["data"]["left_out"] == "news"
    cli("review", again.path, "-o", "doubts.csv")
    assert {one["id"].partition(":")[0] for one in table("doubts.csv")} == {"news", "chat"}


def test_a_saved_model_says_where_it_was_scored_and_compares_on_unseen_texts(files, store):
    run = train(*TFIDF, "data.train=[{path:news.json,genre:headlines},made.jsonl]", "tracking=true")
    logged = mlflow_runs()[0].data.metrics
    assert [value for key, value in logged.items() if re.match("test/news.en/hF1", key)] == [1]
    card = (run.model / "README.md").read_text()
    assert "Headlines (news): in English, its hF1 is 1.00 on 6 texts" in card.replace("\\", "")
    assert "model-written and model-labelled" in card

    plain = write_rows("plain.json", [{"text": t, "labels": []} for t in ("calm", "anger")])
    found = json.loads(cli("compare", run.model, "--on", "news.json", plain, "--json").out)
    news, neutral = found["models"][str(run.model)]
    assert (news["examples"], news["hF1"][0], neutral["flagged"][0]) == (12, 1, 0.5)
    assert [found["models"]["constant"][1]["flagged"][0]] == [0]
    assert any("left out 48 texts" in note for note in found["notes"])
    assert "trained on all" in refusal("compare", run.model, "--on", "made.jsonl")


def test_a_teacher_is_trained_first_on_each_fold_and_reads_translations(files, tiny):
    foreign = [
        {"text": f"Wut {n}", "labels": ["anger"], "english": f"anger {n}" * (n % 2)}
        for n in range(10)
    ]
    write_rows("german.json", foreign)
    entry = (
        "{path:german.json,language:de,judged:[anger],translation_column:english,train_only:true}"
    )
    own = [f"data.train=[news.json,chat.json,{entry}]", *TFIDF[1:], f"model.name={tiny()}"]
    own += ["teacher=roberta-large", f"teacher.model={tiny()}", "teacher.freeze=1"]
    own += ["teacher.layers=1", "teacher.epochs=1", "epochs=1", "data.translations=added"]
    cli("train", *own, "fold_by=corpus", "fold=all", "evaluate=false")

    students = [run for run in runs() if "teacher" in run.result["axes"]]
    assert (len(runs()), len(students)) == (4, 2)
    plan = TrainingPlan(persuasion.compose(*own, "fold_by=corpus", "fold=1", "evaluate=false"))
    assert sizes(plan.teacher.corpus.train) == {"news": 48, "german": 5}
    examples, _, session = arguments_of_fit(plan)
    said = dict(
        zip(examples.texts, zip(session.targets, session.weights, strict=True), strict=True)
    )
    teacher = persuasion.load(plan.teacher.run.path).score(["anger 1"])[0]
    np.testing.assert_allclose(said["wut 1"][0][1], teacher[1], atol=1e-5)
    np.testing.assert_array_equal(said["wut 1"][0], said["anger 1"][0])
    assert said["wut 2"][0][0] == 1 and said["wut 2"][1].tolist() == [1, 0]

    cli("train", *own, "fold_by=corpus", "fold=all", "evaluate=false", "threshold=fine")
    assert sum(not run.result["reused_from"] for run in runs()) == 4


@pytest.mark.parametrize(
    ("name", "size"), [("written", 3990), ("written-paragraphs", 1280), ("written-remarks", 640)]
)
def test_our_written_texts_are_marked_and_their_spans_fit(name, size):
    rows = [one for _, one in CATALOGUE[name].read()]
    assert len({one.text for one in rows}) == len({one.id for one in rows}) == len(rows) == size
    assert {label for one in rows for label in one.labels} == set(semeval().leaves)
    languages = {"ar", "bg", "mk"} if name == "written" else {"ar", "ru", "zh"}
    assert languages < {one.source.language for one in rows}
    for one in rows:
        assert {span.label for span in one.spans} == set(one.labels)
        assert all(0 <= span.start < span.end <= len(one.text) for span in one.spans)
        assert bool(one.translation) == (name == "written" and one.source.language != "en")


def test_a_remark_keeps_its_marked_words_beside_a_paragraph_and_is_always_the_same():
    def marked(example):
        return [(example.text[span.start : span.end], span.label) for span in example.spans]

    parts = {
        row.id: row
        for name in ("written", "written-paragraphs")
        for _, row in CATALOGUE[name].read()
    }
    rows = [row for _, row in CATALOGUE["written-remarks"].read()]
    for row in rows:
        first, second = map(parts.get, row.id.split("+"))
        assert marked(row) == marked(first) + marked(second) and not (first.spans and second.spans)
    # Other pairs would change the hash of every run on them.
    assert digest([row.text for row in rows]) == "2c3d8af803f9"


def test_our_labels_fit_their_passages_and_spare_every_test_document(shared):
    kinds = {name: list(CATALOGUE[name].read()) for name in CATALOGUE if "passages" in name}
    assert [len(rows) for rows in kinds.values()] == [5886, 3551, 14 * 1997]
    sides = {(one.source.document, split) for rows in kinds.values() for split, one in rows}
    assert len(dict(sides)) == len(sides) - 1  # a tweet has no document
    in_tests = {
        f"{name}-{one.id}"
        for name in passages.SOURCES.keys() & CATALOGUE.keys()
        for split, one in CATALOGUE[name].read()
        if split == "test"
    }
    for split, one in kinds["passages"] + kinds["passages-sought"]:
        assert split != "test" and one.id.rpartition("-")[0] not in in_tests
        assert all(0 <= span.start < span.end <= len(one.text) for span in one.spans)
        assert set(one.labels) <= set(one.judged or semeval().leaves)

    corpus = load_corpus(persuasion.compose("data.train=[flicc,passages]").data)
    assert "passages" not in sizes(corpus.validation) and corpus.caveat is None
    scored = "data.train=[flicc,{path:passages,train_only:false}]"
    corpus = load_corpus(persuasion.compose(scored).data)
    assert sizes(corpus.evaluation["test"]).keys() == {"flicc"}
    assert corpus.caveat.startswith("Scores on passages show agreement with a model")


def test_the_open_corpora_have_their_published_sizes(shared):
    read = {name: list(CATALOGUE[name].read()) for name in CATALOGUE if "passages" not in name}
    published = {"codeswitched": 1030, "reddit-fallacies": 3358, "argotario": 1338}
    published |= {"clinc": 23700, "armpro": 672, "flicc": 2509 - 560}
    published |= {"whataboutism": 1646 + 1197, "fallacyes": 1840, "germeval": 5009}
    published |= {"factnews": 6191 - 1391}  # without the quotations
    assert {name: len(read[name]) for name in published} == published
    assert sum(len(one.spans) for _, one in read["codeswitched"]) == 1927 + 232 + 402
    for name in ("xquad", "argotario", "reddit-fallacies", "fallacyes", "cmv"):
        sides = {(one.source.document, split) for split, one in read[name]}
        assert len(sides) == len(dict(sides))
    assert sum(bool(one.spans) for _, one in read["reddit-fallacies"]) == 590

    corpus = load_corpus(persuasion.compose("data=general").data)
    assert not {"written", "written-memes"} & {
        *sizes(corpus.validation),
        *sizes(corpus.evaluation["test"]),
    }
    assert "only a test" in refusal("train", "data.train=[flicc,armpro]", "system=constant")


def test_a_built_in_corpus_downloads_and_takes_another_taxonomy(shared, monkeypatch):
    asked = []

    class Mirror(QuietHandler):
        def do_GET(self):
            asked.append(self.path)
            self.reply(200, (shared / "data/reddit-fallacies" / Path(self.path).name).read_bytes())

    monkeypatch.delenv("PERSUASION_DATA")
    Path("labels.yaml").write_text("[expert, crowd, other]")
    Path("map.yaml").write_text(
        "Appeal to authority: expert\nBandwagon: crowd\nBlack-and-white Fallacy/Dictatorship: null"
    )
    with serving(Mirror) as url:
        monkeypatch.setenv("PERSUASION_REDDIT_FALLACIES_URL", url)
        entry = "data.train=[{path:reddit-fallacies,label_map:map.yaml}]"
        corpus = arranged(entry, "data.taxonomy=labels.yaml")
    assert len(asked) == 8 and "/authority/authority_annotated.csv" in asked
    assert set(corpus.train.judged) == {("expert",), ("crowd",)}


@pytest.mark.slow
def test_the_general_sweep_resumes_and_ends_with_a_model_that_exports(shared, tiny):
    small = [f"model.name={tiny()}", "model.layers=2", "model.freeze=1", "limit=150"]
    small += ["tracking=false", "evaluate=false"]
    cli("train", "sweeps=general-large", *small, "epochs=1")
    cli("train", "sweeps=general", *small, "epochs=1")
    earlier, small = persuasion.find_run("general"), [*small, "epochs=30"]
    stopped = start("train", "sweeps=general", *small, "checkpoint_minutes=0")
    wait_for(lambda: any(Path("runs").glob("*/checkpoint.safetensors")), stopped)
    stopped.kill()
    stopped.communicate()
    assert persuasion.find_run("general").path == earlier.path

    said = cli("train", "sweeps=general", *small).err
    assert "Resuming" in said and said.count("Training on") == 1
    names = {persuasion.find_run(name).path for name in ("general", "general-large", earlier.hash)}
    assert len(names) == 3 and persuasion.load(earlier.hash).caveat is None
    card = (persuasion.find_run("general").model / "README.md").read_text(encoding="utf-8")
    assert "CC BY-SA 4.0" in card.replace("\\", "") and "wrongly labels" in card
    cli("export", "general", "--to", "onnx", "--int8", "-o", "exported")
    assert persuasion.load("exported").predict("Wake up!").evidence == "trained"
