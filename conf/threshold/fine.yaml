# One threshold for all labels, chosen on validation from an even grid.
name: fine
_target_: persuasion.scoring.thresholds.fine
steps: 100  # The number of steps between 0 and 1.
