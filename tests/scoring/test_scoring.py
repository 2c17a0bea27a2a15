"""The taxonomy, metrics, thresholds and intervals."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import label_sets, taxonomies

from persuasion import Taxonomy, UserError, semeval
from persuasion.data import styles
from persuasion.scoring import differences, intervals, metrics, thresholds
from persuasion.scoring.objective import HF1
from persuasion.scoring.scores import Scores

PAIR = Taxonomy({"top": ["a", "b"]})


def test_the_task_s_taxonomy():
    taxonomy = semeval()
    assert taxonomy.levels[:3] == (
        ("Ethos", "Logos", "Pathos"),
        ("Ad Hominem", "Justification", "Reasoning"),
        ("Distraction", "Simplification"),
    )
    assert len(taxonomy.leaves) == 20
    assert sum(len(parents) == 2 for parents in taxonomy.parents.values()) == 5
    assert taxonomy.ancestors["Whataboutism"] == {
        "Ad Hominem",
        "Ethos",
        "Distraction",
        "Reasoning",
        "Logos",
    }


@given(taxonomies())
def test_the_label_order_is_fixed_and_has_parents_first(taxonomy):
    backwards = {name: below[::-1] for name, below in reversed(taxonomy.to_dict().items())}
    assert Taxonomy(backwards).labels == taxonomy.labels
    for name, parents in taxonomy.parents.items():
        assert all(taxonomy.index[parent] < taxonomy.index[name] for parent in parents)


@given(st.data())
def test_the_metric_is_its_definition_on_sets(data):
    taxonomy = data.draw(taxonomies())
    gold, predicted = (data.draw(label_sets(taxonomy, min_size=6, max_size=6)) for _ in range(2))
    pairs = [
        (taxonomy.closure(g), taxonomy.closure(p)) for g, p in zip(gold, predicted, strict=True)
    ]
    correct = sum(len(g & p) for g, p in pairs)
    precision = correct / max(1, sum(len(p) for _, p in pairs))
    recall = correct / max(1, sum(len(g) for g, _ in pairs))

    found = metrics.micro(taxonomy.encode(gold), taxonomy.encode(predicted))

    f1 = 2 * precision * recall / (precision + recall) if correct else 0
    assert found == pytest.approx((precision, recall, f1))


def test_a_label_must_be_strictly_above_its_threshold_and_brings_its_ancestors():
    scores = np.array([[0.0, 0.2, 0.21], [0.1, 0.2, 0.2]], dtype=np.float32)
    assert PAIR.decode(thresholds.decide(PAIR, scores, np.full(3, 0.2))) == [["top", "b"], []]


def test_each_threshold_rule_maximises_its_own_measure():
    gold = PAIR.encode([["a"], ["a"], [], [], [], [], ["b"]])
    scores = np.zeros((7, 3), dtype=np.float32)
    scores[:, 1] = [0.6, 0.22, 0.27, 0.27, 0.05, 0.05, 0.0]
    scores[6, 2] = 0.12

    assert thresholds.shared(PAIR, scores, gold).tolist() == [0.1] * 3
    assert thresholds.shared(PAIR, scores, gold, "accuracy").tolist() == [0.5] * 3
    assert thresholds.per_class(PAIR, scores, gold, "accuracy").tolist() == [0.7, 0.5, 0.1]
    scores[3, 1] = 0
    assert thresholds.per_class(PAIR, scores, gold).tolist() == [0.7, 0.2, 0.1]


def test_the_interval_agrees_with_a_plain_bootstrap():
    random = np.random.default_rng(1)
    gold = random.random((200, 28)) < 0.2
    predicted = gold ^ (random.random(gold.shape) < 0.15)
    tally = metrics.counts(gold, predicted, axis=1)
    plain = [metrics.f1_of(tally[random.integers(200, size=200)].sum(axis=0)) for _ in range(3000)]

    def compared(*pair):
        return differences.difference(differences.scored_labels(HF1, None, gold, pair))

    assert intervals.interval(HF1, None, gold, predicted)[1:] == pytest.approx(
        np.quantile(plain, [0.025, 0.975]), abs=0.003
    )
    assert compared(predicted, predicted) == (0, 0, 0, 1)
    difference = compared(gold, predicted)
    assert difference.low > 0 and difference.p < 0.01


def test_scores_are_matched_by_name_after_a_round_trip(tmp_path):
    values = np.array([[0.1, 0.2], [0.3, 0.4]], dtype=np.float32)
    Scores(["007", "7"], ["id", "x"], values).save(tmp_path / "s.parquet")
    scores = Scores.load(tmp_path / "s.parquet")

    assert np.array_equal(scores.aligned(["7", "007"], ["x", "id"], "s"), values[::-1, ::-1])
    with pytest.raises(UserError, match="lacks '8' and adds '7'"):
        scores.aligned(["8", "007"], ["x", "id"], "s")


def test_the_styles():
    text = " ONE\\nTwo\\\\n\\nthree\r\n\t four "
    assert styles.raw(text) == text
    assert styles.cleaned(text) == "ONE Two three four"
    assert styles.all_lower(text) == "one two three four"
