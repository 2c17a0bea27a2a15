name: fine
_target_: persuasion.scoring.thresholds.fine
steps: 100
