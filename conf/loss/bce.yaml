# Binary cross-entropy (BCE).
name: bce
_target_: persuasion.models.losses.bce
