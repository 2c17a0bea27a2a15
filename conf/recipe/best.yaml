# The winner of the cross-validation on the 2021 memes. `sweeps=best` builds its ensemble.
defaults:
  - small
  - _self_
  - override /model@_global_.model: roberta-base  # the best alone; model= still wins

name: best
model_lr: {minilm: 3e-4}
epochs: 4
