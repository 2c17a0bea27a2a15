# Thresholds that reach a given precision on validation.
name: precision
_target_: persuasion.scoring.operating_points.precision
wanted: 0.8  # The precision to reach.
leaves: false  # Whether only the leaves count, as in micro-F1.
