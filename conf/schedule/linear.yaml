# After its warm-up, the rate falls to 0 in a straight line, as in Wunderle et al. (2024).
name: linear
_target_: persuasion.training.schedules.linear
