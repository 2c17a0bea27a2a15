# Binary cross-entropy in which the positives of a rare label count for more.
name: pos_weight
_target_: persuasion.models.losses.pos_weight
power: 0.5  # The power of the weights: 1 balances each label fully, and 0 gives plain `bce`.
