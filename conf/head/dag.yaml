name: dag
_target_: persuasion.models.heads.dag.DagHead
