# After its warm-up, the rate stays at its peak, which suits `patience`.
name: constant
_target_: persuasion.training.schedules.constant
