# The same given threshold for all labels.
name: fixed
_target_: persuasion.scoring.thresholds.fixed
value: 0.5  # The probability above which a label is given.
