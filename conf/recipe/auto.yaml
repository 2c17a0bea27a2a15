# `paper` where that makes enough updates, and else `small`: see persuasion/runs/recipes.py.
defaults: [paper, _self_]
name: auto
