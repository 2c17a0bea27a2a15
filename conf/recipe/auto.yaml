# `paper` where that makes enough updates, and else `small`: see persuasion/pipeline/recipes.py.
defaults: [paper, _self_]
name: auto
