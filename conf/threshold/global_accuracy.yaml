# One threshold for all labels, as in `global`, but chosen by accuracy.
defaults: [global, _self_]
name: global_accuracy
# `f1` chooses by the run's metric, and `accuracy` by the share of right decisions.
metric: accuracy
