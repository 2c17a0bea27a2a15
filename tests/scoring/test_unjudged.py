"""A label that nobody looked for is unknown, in every loss, threshold and score."""

import numpy as np
import pytest
import torch
from helpers import OWN_CONFIGS, assert_same_weights, cli, refusal, train, write_rows
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from strategies import label_sets, taxonomies

import persuasion
from persuasion import Example, FileLayout, Taxonomy, UserError, read_examples, semeval
from persuasion.config import parts
from persuasion.data.examples import Span, Split
from persuasion.data.taxonomy import known_in
from persuasion.models import losses
from persuasion.pipeline import targets
from persuasion.scoring import spans
from persuasion.scoring.best_constant import best_constant
from persuasion.scoring.by_corpus import mean_auc
from persuasion.scoring.calibration import Calibration
from persuasion.scoring.intervals import interval
from persuasion.scoring.metrics import all_metrics
from persuasion.scoring.mixing import Stack
from persuasion.scoring.objective import OBJECTIVES
from persuasion.scoring.outcomes import rule_of

TREE = Taxonomy({"animal": ["cat", "dog"], "plant": ["oak"]})
RULES = [
    rule_of(parts.shipped_part("threshold", name), parts.shipped_part("metric", "hF1"))
    for name in ("global", "fine", "per_class", "gated", "precision")
]


def split_of(labels, judged):
    rows = enumerate(zip(labels, judged, strict=True))
    return Split.of(
        Example(str(n), "", tuple(own), judged=None if looked is None else tuple(looked))
        for n, (own, looked) in rows
    )


def everything(taxonomy, split, scores):
    """Every loss, threshold and score that rests on these labels."""
    gold, session = split.gold_matrix(taxonomy), targets.from_labels(split, taxonomy)
    predicted = taxonomy.close(scores > 0.5)
    learnt = torch.tensor(np.ma.filled(gold, False)).float()
    weights = None if session.weights is None else torch.tensor(session.weights)
    each = [losses.bce(learnt), losses.asymmetric(learnt)]
    each += [make(learnt, weights=weights) for make in (losses.weighted, losses.pos_weight)]
    terms = [loss(torch.tensor(scores).logit(1e-3), learnt) for loss in each]
    return [
        [(one if weights is None else one * weights).tolist() for one in terms],
        [rule(taxonomy, scores, gold).to_dict() for rule in RULES],
        all_metrics(taxonomy, gold, predicted),
        [interval(one, taxonomy, gold, predicted) for one in OBJECTIVES.values()],
        [best_constant(one, taxonomy, gold)[1] for one in OBJECTIVES.values()],
        Calibration.of(scores, gold).brier,
        Stack.fit(scores[None], gold).bias.tolist(),
    ]


@st.composite
def cases(draw):
    taxonomy = draw(taxonomies(most=7))
    labels = draw(label_sets(taxonomy, min_size=2, max_size=6))
    scores = np.random.default_rng(draw(st.integers(0, 99))).random((len(labels), len(taxonomy)))
    return taxonomy, labels, scores.astype(np.float32)


@given(cases(), st.data())
def test_changing_an_unjudged_label_changes_no_loss_threshold_or_score(case, data):
    taxonomy, labels, scores = case
    judged = data.draw(label_sets(taxonomy, min_size=len(labels), max_size=len(labels)))
    judged[0] = taxonomy.labels
    gold = (before := split_of(labels, judged)).gold_matrix(taxonomy)
    unknown = taxonomy.decode(~known_in(learnt := before.target_matrix(taxonomy)))
    present = [set(one) for one in taxonomy.decode(np.ma.filled(learnt, False))]
    # Any unknown label may be there or not, as long as the hierarchy does not speak against it.
    added = (data.draw(st.sets(st.sampled_from(own))) if own else () for own in unknown)
    after = split_of(
        [sorted({*own, *more}) for own, more in zip(present, added, strict=True)], judged
    )

    assert everything(taxonomy, after, scores) == everything(taxonomy, before, scores)
    guessed = np.where(taxonomy.close(known_in(gold)), scores, 1 - scores)
    for rule in RULES:
        assert rule(taxonomy, guessed, gold).to_dict() == rule(taxonomy, scores, gold).to_dict()
    on, off = (np.where(known_in(gold), scores > 0.5, value) for value in (True, False))
    assert all_metrics(taxonomy, gold, on) == all_metrics(taxonomy, gold, off)


@given(cases())
def test_fully_judged_data_scores_as_data_that_says_nothing(case):
    taxonomy, labels, scores = case
    plain, judged = (split_of(labels, [one] * len(labels)) for one in (None, taxonomy.leaves))
    assert type(judged.gold_matrix(taxonomy)) is np.ndarray
    assert everything(taxonomy, judged, scores) == everything(taxonomy, plain, scores)


@pytest.mark.parametrize(
    ("labels", "judged", "present", "absent"),
    [
        (["cat"], ["cat"], {"cat", "animal"}, set()),
        ([], ["cat"], set(), {"cat"}),
        ([], ["animal"], set(), {"animal", "cat", "dog"}),
        (["cat"], ["animal"], {"animal"}, set()),
        ([], ["cat", "dog"], set(), {"animal", "cat", "dog"}),
        (["oak"], ["dog"], set(), {"dog"}),
    ],
)
def test_the_hierarchy_carries_what_is_known(labels, judged, present, absent):
    gold = split_of([labels], [judged]).target_matrix(TREE)
    on = gold.filled(False)
    assert set(TREE.decode(on)[0]) == present
    assert set(TREE.decode(known_in(gold) & ~on)[0]) == absent


def test_no_score_counts_a_label_that_is_known_only_when_present():
    gold = split_of([["cat"], []] * 5, [["cat"]] * 10).gold_matrix(TREE)
    assert TREE.decode(known_in(gold))[0] == ["cat"]
    assert all_metrics(TREE, gold, TREE.encode([["dog"]] * 10))["hF1"] == 0
    assert best_constant(OBJECTIVES["hF1"], TREE, gold)[1] == pytest.approx(2 / 3)
    scores = np.where(TREE.encode([["cat"], ["dog"]] * 5), 0.8, 0.3).astype(np.float32)
    for rule in RULES[:4]:
        assert all_metrics(TREE, gold, rule(TREE, scores, gold)(scores))["hF1"] == 1


def test_a_span_of_an_unjudged_label_is_no_mistake():
    marked = Split.of([Example("1", "a cat", ("cat",), (Span(2, 5, "cat"),), judged=("cat",))])
    found = spans.tally_of(marked, [(Span(2, 5, "cat"), Span(0, 1, "oak"))], TREE)
    assert spans.f1_of(found.sum(axis=0)) == 1


def test_auc_is_scikit_learns_over_the_labels_that_were_given():
    random = np.random.default_rng(0)
    labels = [["cat"] if random.random() < 0.4 else [] for _ in range(80)]
    gold = split_of(labels, [["cat"]] * 60 + [["oak"]] * 20).gold_matrix(TREE)
    scores = random.random(gold.shape).round(1).astype(np.float32)  # with ties
    expected = roc_auc_score([bool(one) for one in labels[:60]], scores[:60, TREE.index["cat"]])
    assert mean_auc(TREE, gold, scores).value == pytest.approx(expected)


def test_evaluate_counts_only_what_a_row_or_the_file_judged():
    rows = [
        {"id": "1", "labels": ["Doubt"], "judged": ["Doubt", "Slogans"]},
        {"id": "2", "labels": [], "judged": ["Slogans"]},
    ]
    said = write_rows("said.json", [{"id": n, "labels": ["Doubt", "Repetition"]} for n in "12"])
    out = cli("evaluate", "-g", write_rows("gold.json", rows), "-p", said).out
    assert "f1_h=1.00000" in out and "Repetition" not in out and "macro-F1 0.50000 (over 2)" in out

    plain = write_rows("plain.json", [{"id": r["id"], "labels": r["labels"]} for r in rows])
    assert "prec_h=0.50000" in cli("evaluate", "-g", plain, "-p", said, "--judged", "Doubt").out
    assert "Dobt" in refusal("evaluate", "-g", plain, "-p", said, "--judged", "Dobt")


def test_a_column_of_judged_labels_as_people_write_it(tmp_path):
    (path := tmp_path / "rows.csv").write_text(
        "id,text,labels,Judged\n1,a,doubt,doubt; Smears\n2,b,,\n3,c,,[]\n1,a,Slogans,Slogans\n"
    )
    judged = [one.judged for one in read_examples(path, semeval())]
    assert judged == [("Doubt", "Slogans", "Smears"), None, ()]
    path.write_text("text,labels,judged\na,,Dobt\n")
    with pytest.raises(UserError, match="Doubt"):
        list(read_examples(path, semeval()))
    path.write_text("text,labels,judged\na,cat,yes\nb,dog,2024-05-01\n")
    assert [one.judged for one in read_examples(path)] == [None, None]
    with pytest.raises(UserError, match="asked"):
        list(read_examples(path, layout=FileLayout(judged_column="asked")))


@pytest.mark.parametrize("system", ["finetune", "tfidf"])
def test_a_training_learns_nothing_of_an_unjudged_label(small_run, system):
    def trained(name, hidden):
        rows = [
            {"text": f"{word} {n}", "labels": [word, *hidden * (n % 2)], "judged": ["cat", "dog"]}
            for n in range(12)
            for word in ("cat", "dog")
        ] + [{"text": f"oak {n}", "labels": ["oak"], "judged": None} for n in range(6)]
        data = ["data=custom", f"data.train={write_rows(name, rows)}", "data.taxonomy=infer"]
        own = [one for one in small_run if not one.startswith(("data=", "limit="))]
        return train(*own, *data, f"system={system}", f"output_dir=runs-{name}")

    first, second = trained("a.json", []), trained("b.json", ["oak"])
    assert first.metrics == second.metrics
    assert_same_weights(first, second)
    if system == "tfidf":  # every text that was judged for it has it
        assert persuasion.load(first.path).predict("cat 3").probabilities["oak"] == 1


def test_a_system_that_cannot_pass_over_labels_says_so_before_training():
    rows = [{"text": f"text {n}", "labels": ["Doubt"] * (n % 2)} for n in range(20)]
    data = [f"data.train={write_rows('rows.json', rows)}", "data.judged=[Doubt]"]
    assert "not judged" in refusal("train", *OWN_CONFIGS, "system=priors", *data)
