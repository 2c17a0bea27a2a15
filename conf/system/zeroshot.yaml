# @package _global_
# No training: an NLI model says whether each label's description holds for a text.
defaults:
  - override /style: raw  # the model has learnt from texts with capitals

system:
  name: zeroshot
  _target_: persuasion.systems.zeroshot.ZeroShot
  model: facebook/bart-large-mnli  # any NLI model, or a sentence embedder
  descriptions: null  # YAML with `label: a sentence`; the 20 techniques have ours
