name: hierarchical
_target_: persuasion.models.heads.hierarchical.HierarchicalHead
