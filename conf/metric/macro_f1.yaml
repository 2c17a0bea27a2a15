# The mean of the leaves' F1.
name: macro_f1
_target_: persuasion.scoring.metrics.macro_f1
