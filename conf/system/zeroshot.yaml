# @package _global_
# No training: an NLI model says whether each label's description holds for a text.
defaults:
  - override /style: raw  # the model has learnt from texts with capitals

system:
  name: zeroshot
  _target_: persuasion.systems.zeroshot.ZeroShot
  model: facebook/bart-large-mnli  # Any NLI model, or a sentence embedder.
  descriptions: null  # A YAML file with `label: a sentence`. The 20 techniques need none.
