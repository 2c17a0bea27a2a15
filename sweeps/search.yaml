# A search with MiniLM, scored by three-fold cross-validation. A text is Hydra's own sweep syntax.
set: {trials: 30, model: minilm, recipe: small, folds: 3, fold: all}
space:
  lr: tag(log, interval(3e-5, 5e-4))
  batch_size: [8, 16, 32]
  recipe.head_lr_factor: tag(log, interval(1, 30))
  head: [hierarchical, flat, dag]
  loss: [bce, pos_weight, asymmetric]
