# A baseline that gives every text the same labels.
name: constant
_target_: persuasion.systems.constant.Constant
