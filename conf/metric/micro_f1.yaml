# F1 over all decisions on leaves.
name: micro_f1
_target_: persuasion.scoring.metrics.micro_f1
