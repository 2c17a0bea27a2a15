# The paper's: each level of the taxonomy feeds the next.
name: hierarchical
_target_: persuasion.models.heads.hierarchical.HierarchicalHead
