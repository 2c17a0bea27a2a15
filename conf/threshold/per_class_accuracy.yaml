# As `per_class`, chosen by accuracy.
defaults: [per_class, _self_]
name: per_class_accuracy
metric: accuracy
