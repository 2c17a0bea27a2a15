defaults: [global, _self_]
name: global_accuracy
metric: accuracy
