"""Training steps and heads as a user would write them, some of which are faulty."""

from dataclasses import replace

import numpy as np
import torch
from torch.nn.functional import cross_entropy, normalize

from persuasion import Head

STRAY = torch.nn.Parameter(torch.ones(()))


def same(model, batch):
    return batch.loss(model(batch).logits)


def word_dropout(model, batch):
    dropped = torch.from_numpy(np.random.rand(*batch.tokens.shape) < 0.3).to(batch.mask.device)
    return batch.loss(model(replace(batch, tokens=batch.tokens.masked_fill(dropped, 3))))


def contrastive(model, batch):
    first, second = model(batch), model(batch)
    similarity = normalize(first.vectors) @ normalize(second.vectors).T
    pairs = torch.arange(len(batch), device=similarity.device)
    return batch.loss(first) + 0.01 * cross_entropy(similarity / 0.1, pairs)


def mixup(model, batch):
    share, others = np.random.beta(2, 2), torch.randperm(len(batch))
    vectors, targets = model(batch).vectors, batch.targets
    logits = model.head(share * vectors + (1 - share) * vectors[others])
    return batch.loss(logits, share * targets + (1 - share) * targets[others])


def summed(model, batch):
    return batch.loss(model(batch)) * len(batch)


def terms(model, batch):
    return model(batch).logits.sum(dim=1)


def backward(model, batch):
    batch.loss(model(batch)).backward()
    return batch.loss(model(batch))


def stray(model, batch):
    return STRAY * batch.loss(model(batch))


class Unmasked(Head):
    def __init__(self, backbone, taxonomy):
        super().__init__()
        self.output = torch.nn.Linear(backbone.width, len(taxonomy))

    def forward(self, vectors, states, mask):
        return self.output(states.mean(dim=1))


class Counting(torch.optim.SGD):
    """It keeps numbers in its state and its groups, and a tensor twice."""

    def step(self):
        for group in self.param_groups:
            group["steps"] = group.get("steps", 0) + 1
            group["lr"] /= group["steps"]
            for weight in group["params"]:
                self.state[weight] |= {"count": np.int64(group["steps"]), "alias": weight.data}
        super().step()


class Unstorable(torch.optim.SGD):
    def step(self):
        self.param_groups[0]["seen"] = {1}
