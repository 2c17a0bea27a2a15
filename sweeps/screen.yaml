# Heads and losses by cross-validation: 12 settings on three folds. Add trials=12 to search them.
set: {model: minilm, recipe: small, epochs: 4, folds: 3, fold: all, evaluate: false}
space:
  lr: [1e-4, 3e-4]
  head: [hierarchical, dag]
  loss: [bce, pos_weight, asymmetric]
