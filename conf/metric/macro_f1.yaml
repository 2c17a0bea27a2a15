# The mean of the F1 of each leaf of the taxonomy.
name: macro_f1
_target_: persuasion.scoring.metrics.macro_f1
