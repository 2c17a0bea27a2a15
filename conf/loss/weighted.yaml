# The class weights of Wunderle et al. (2024), by which a rare label counts for more.
name: weighted
_target_: persuasion.models.losses.weighted
