# The share of texts whose whole label set is right.
name: accuracy
_target_: persuasion.scoring.metrics.exact_match
