# F1 over all decisions on the leaves of the taxonomy.
name: micro_f1
_target_: persuasion.scoring.metrics.micro_f1
