# Binary cross-entropy.
name: bce
_target_: persuasion.models.losses.bce
