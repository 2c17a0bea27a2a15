# Scores each token too, and so learns spans.
name: evidence
_target_: persuasion.models.heads.evidence.EvidenceHead
span_weight: 2.0  # of the loss on tokens, beside that on texts
