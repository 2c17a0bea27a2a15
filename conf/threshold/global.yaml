# One threshold for all labels, chosen on validation from the grid of Wunderle et al. (2024).
name: global
_target_: persuasion.scoring.thresholds.shared
metric: f1  # `f1` chooses by the run's metric, and `accuracy` by the share of right decisions.
# The thresholds to choose from.
grid: [0.001, 0.01, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5, 0.7]
