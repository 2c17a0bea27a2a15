name: constant
_target_: persuasion.systems.constant.Constant
