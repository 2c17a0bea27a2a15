# One threshold for all labels, from the paper's grid.
name: global
_target_: persuasion.scoring.thresholds.shared
metric: f1
grid: [0.001, 0.01, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5, 0.7]
