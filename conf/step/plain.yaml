# One forward pass, and the run's loss.
name: plain
_target_: persuasion.training.micro_batch.plain_step
