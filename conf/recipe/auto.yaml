# The recipe `paper` where that makes enough updates, and else `small`.
defaults: [paper, _self_]
name: auto
