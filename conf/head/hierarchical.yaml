# The head of Wunderle et al. (2024): each level of the taxonomy feeds the next.
name: hierarchical
_target_: persuasion.models.heads.hierarchical.HierarchicalHead
