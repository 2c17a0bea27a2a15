# AdamW, as in Wunderle et al. (2024).
name: adamw
_target_: persuasion.training.optimizers.adamw
beta1: 0.9  # The decay of the gradients' running mean.
beta2: 0.999  # The decay of their running squares.
eps: 1.0e-8  # What is added to the root of those squares.
