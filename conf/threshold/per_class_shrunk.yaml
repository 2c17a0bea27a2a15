# A threshold for each label, drawn to the shared one where it has few examples.
name: per_class_shrunk
_target_: persuasion.scoring.thresholds.shrunk
spread: 0.1  # How far from the shared threshold a label's own is expected to lie.
