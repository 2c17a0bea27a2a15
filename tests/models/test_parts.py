"""The parts that go beyond the papers."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import assert_same_weights, refusal, train, weights
from hypothesis import given
from hypothesis import strategies as st
from strategies import taxonomies

import persuasion
from persuasion.models import losses
from persuasion.models.heads.dag import DagHead
from persuasion.scoring import thresholds
from persuasion.scoring.decisions import Decision, gated

PAIR = persuasion.Taxonomy({"top": ["a", "b"]})
BACKBONE = SimpleNamespace(width=4)


@given(taxonomies(), st.sampled_from([1.0, 100.0, 10_000.0]))
def test_under_the_dag_head_no_child_is_more_probable_than_a_parent(taxonomy, scale):
    torch.manual_seed(0)
    head = DagHead(BACKBONE, taxonomy)
    logits = head(scale * torch.randn(50, 4))
    logits.sum().backward()

    assert all(values.isfinite().all() for values in (logits, head.conditional.weight.grad))
    scores = logits.sigmoid()
    for name, parents in taxonomy.parents.items():
        for parent in parents:
            assert (scores[:, taxonomy.index[name]] <= scores[:, taxonomy.index[parent]]).all()


def test_the_dag_head_starts_at_the_labels_frequencies():
    taxonomy = persuasion.Taxonomy({"a": ["both"], "b": ["both"]})
    head, frequencies = DagHead(BACKBONE, taxonomy), torch.tensor([0.6, 0.3, 0.1])
    head.start_at(frequencies)
    torch.testing.assert_close(head(torch.zeros(1, 4)).sigmoid()[0], frequencies)


def test_the_losses_values():
    gold = torch.tensor([[1.0, 0], [0, 0], [0, 0], [0, 0], [0, 0]])
    logits = torch.full((5, 2), 0.25).logit()
    plain = losses.bce(gold)(logits, gold)

    torch.testing.assert_close(losses.pos_weight(gold)(logits, gold), plain * (1 + gold))
    torch.testing.assert_close(losses.asymmetric(gold, 0, 0, 0)(logits, gold), plain)
    positive, negative = losses.asymmetric(gold, 1, 2, 0.05)(logits, gold)[0].tolist()
    assert (positive, negative) == pytest.approx((-0.75 * np.log(0.25), -(0.2**2) * np.log(0.8)))


@pytest.mark.parametrize("options", [(0, 4, 0.05), (0.5, 0.5, 0)])
def test_the_asymmetric_loss_has_a_gradient_at_any_logit(options):
    logits = torch.tensor([[-200.0, -200, 0, 200, 200]], requires_grad=True)
    gold = torch.tensor([[0.0, 1, 0, 0, 1]])
    losses.asymmetric(gold, *options)(logits, gold).sum().backward()
    assert logits.grad.isfinite().all() and logits.grad[0, 1] < 0


@given(taxonomies())
def test_a_floor_drops_just_the_labels_under_an_unlikely_ancestor(taxonomy):
    scores = np.random.default_rng(0).random((20, len(taxonomy)), dtype=np.float32)
    predicted = Decision(taxonomy, np.full(len(taxonomy), 0.5), floor=0.25)(scores)
    for row, labels in zip(scores, taxonomy.decode(predicted), strict=True):
        score = dict(zip(taxonomy.labels, row, strict=True))
        passing = [name for name in score if score[name] > 0.5]
        kept = [n for n in passing if all(score[above] > 0.25 for above in taxonomy.ancestors[n])]
        assert set(labels) == taxonomy.closure(kept)


def test_the_gated_and_the_fine_rule_find_what_the_paper_s_grid_cannot():
    gold = PAIR.encode([["a"], []])
    scores = np.array([[0.9, 0.8, 0], [0.05, 0.8, 0]], dtype=np.float32)
    decision = gated(PAIR, scores, gold)
    assert decision.floor == 0.1 and np.array_equal(decision(scores), gold)

    scores = np.array([[0.6, 0.6, 0], [0.58, 0.58, 0]], dtype=np.float32)
    assert thresholds.fine(PAIR, scores, gold)[0] == 0.59


@pytest.mark.parametrize(
    ("family", "loss"), [("modernbert", "asymmetric"), ("deberta-v2", "pos_weight")]
)
def test_the_new_parts_train_save_and_load_on_the_new_families(small_run, tiny, family, loss):
    parts = ["head=dag", f"loss={loss}", "threshold=gated", "threshold.floors=[0.45]"]
    run = train(*small_run, f"model.name={tiny(family)}", "limit=60", "recipe=small", *parts)

    texts = persuasion.load_corpus(persuasion.compose("data=demo").data).evaluation["test"].texts
    model = persuasion.load(run.path)
    scores, labels = model.judge(list(texts))
    np.testing.assert_allclose(scores, run.scores("test").values, atol=2e-6)
    np.testing.assert_allclose(scores[:1], model.score([texts[0]]), atol=1e-5)
    assert np.array_equal(labels, run.predicted("test")[1]) and model.decision.floor == 0.45
    assert run.result["history"][1]["loss"] < run.result["history"][0]["loss"]


@pytest.mark.parametrize("family", ["bert", "llama"])
def test_a_run_starts_from_an_earlier_run_s_backbone(small_run, tiny, family):
    command = [*small_run, f"model.name={tiny(family)}"]
    earlier = train(*command)
    later = [*command, f"model.start_from={earlier.path}", "head=flat", "seed=1"]

    unmoved = train(*later, "lr=0")

    before, after = weights(earlier), weights(unmoved)
    backbone = [name for name in before if not name.startswith("head.")]
    assert backbone and all(torch.equal(before[name], after[name]) for name in backbone)
    assert unmoved.result["axes"]["model"] == f"{family}+run"
    with pytest.raises(AssertionError):
        assert_same_weights(train(*later), train(*command, "head=flat", "seed=1"))
    assert f"model.name={tiny(family)}" in refusal("train", *later, f"model.name={tiny('roberta')}")
    assert "has seen 4 texts" in refusal("train", *later, "fold=0")
    earlier.drop_weights()
    assert "no weights" in refusal("train", *later)
    assert persuasion.load(unmoved.path).predict("hello").probabilities
