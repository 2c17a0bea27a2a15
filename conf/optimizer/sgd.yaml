# Stochastic gradient descent. It needs a far higher `lr` than the recipes have.
name: sgd
_target_: persuasion.training.optimizers.sgd
momentum: 0.9  # The share of the last update that is carried into the next.
