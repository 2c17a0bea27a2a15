# Counts the positives of a rare label for more.
name: pos_weight
_target_: persuasion.models.losses.pos_weight
power: 0.5  # 1 balances each label fully, and 0 is plain BCE
