# For dozens of texts a label, on which `small` makes too few updates.
defaults: [small, _self_]
name: few
model_lr: {minilm: 2e-4}
batch_size: 8
