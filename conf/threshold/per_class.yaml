# A threshold for each label, chosen on validation.
name: per_class
_target_: persuasion.scoring.thresholds.per_class
metric: f1  # Whether a label's `f1` or its `accuracy` chooses its threshold.
# The thresholds to choose from.
grid: [0.001, 0.01, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5, 0.7]
