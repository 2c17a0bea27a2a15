# Thresholds that reach a given recall on validation.
name: recall
_target_: persuasion.scoring.operating_points.recall
wanted: 0.8
leaves: false  # true counts only the leaves, as micro-F1 does
