# The overlap of predicted and gold spans.
name: span_f1
_target_: persuasion.scoring.spans.span_f1
