name: weighted
_target_: persuasion.models.losses.weighted
