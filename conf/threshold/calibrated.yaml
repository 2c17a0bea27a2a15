# A threshold for each label, from its calibration on validation. Rare labels get lower ones.
name: calibrated
_target_: persuasion.scoring.recalibrating.by_calibration
own_share: 0.25  # How far a rare label's threshold goes from the shared one to its own best.
leniency: 1.0  # By what the leaves' thresholds are divided, to give more labels than F1 asks for.
