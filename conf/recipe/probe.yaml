# For a handful of texts a label: a logistic regression on the pretrained vectors, and no updates.
defaults: [small, _self_]
name: probe
probe: 4.0
epochs: 0
