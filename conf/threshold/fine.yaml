# One threshold for all labels, from a finer grid.
name: fine
_target_: persuasion.scoring.thresholds.fine
steps: 100
