# A head in which a label's probability never exceeds its parents'.
name: dag
_target_: persuasion.models.heads.dag.DagHead
