# After its warm-up, the rate falls to 0 along half a cosine.
name: cosine
_target_: persuasion.training.schedules.cosine
