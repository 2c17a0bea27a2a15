# Hierarchical F1: micro-F1 over the labels and all their ancestors.
name: hF1
_target_: persuasion.scoring.metrics.hierarchical_f1
