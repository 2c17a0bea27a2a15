# Thresholds that reach a given recall on validation.
name: recall
_target_: persuasion.scoring.operating_points.recall
wanted: 0.8  # The recall to reach.
leaves: false  # Whether only the leaves count, as in micro-F1.
