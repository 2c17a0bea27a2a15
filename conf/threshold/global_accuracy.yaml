# As `global`, chosen by accuracy.
defaults: [global, _self_]
name: global_accuracy
metric: accuracy
