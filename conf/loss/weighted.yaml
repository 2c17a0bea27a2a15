# The paper's class weights, by which a rare label counts for more.
name: weighted
_target_: persuasion.models.losses.weighted
