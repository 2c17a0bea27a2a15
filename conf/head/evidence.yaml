# The hierarchical head with a score for each token too, so that it learns spans.
name: evidence
_target_: persuasion.models.heads.evidence.EvidenceHead
span_weight: 2.0  # The weight of the loss on tokens, beside that on texts.
