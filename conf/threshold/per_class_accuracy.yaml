# A threshold for each label, as in `per_class`, but chosen by accuracy.
defaults: [per_class, _self_]
name: per_class_accuracy
metric: accuracy  # Whether a label's `f1` or its `accuracy` chooses its threshold.
