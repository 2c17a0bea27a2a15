# The best recipe for full fine-tuning on the 2021 memes, which `sweeps=best` uses. `strong` scores higher.
defaults:
  - small
  - _self_
  - override /model@_global_.model: roberta-base  # the best alone; model= still wins

name: best
model_lr: {minilm: 3e-4}
epochs: 4
