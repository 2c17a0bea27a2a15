"""A fine-tuning system and its trainer are built here, outside any run."""

import torch
from helpers import NO_DROPOUT

import persuasion
from persuasion.config import parts
from persuasion.pipeline.training_plan import TrainingPlan
from persuasion.training.encoding import EncodedSplit
from persuasion.training.loop import Trainer
from persuasion.training.memory import TokenBudget


def untrained(model, *overrides):
    plan = TrainingPlan(
        persuasion.compose(f"model.name={model}", "data=demo", *NO_DROPOUT, *overrides)
    )
    system = plan.new_system()
    torch.manual_seed(plan.settings.seed)
    system.assemble(system.source)
    split = plan.data.styled(plan.corpus.train)
    return system, split, EncodedSplit.of(split, system.taxonomy, system.tokenizer, False, False)


def trainer_of(system, data):
    device = system.model.device
    loss = parts.build(system.settings.loss, torch.from_numpy(data.targets).float().to(device))
    return Trainer(system.model, loss, data, system.settings, TokenBudget(64, device))
