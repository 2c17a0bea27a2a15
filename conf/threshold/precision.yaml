# Thresholds that reach a given precision on validation.
name: precision
_target_: persuasion.scoring.operating_points.precision
wanted: 0.8
leaves: false  # true counts only the leaves, as micro-F1 does
