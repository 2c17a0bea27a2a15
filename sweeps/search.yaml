# A search of MiniLM's rates, batch size, head and loss, scored by three-fold cross-validation.
set: {trials: 30, model: minilm, recipe: small, folds: 3, fold: all}
space:  # A list is a choice, and a string is Hydra's own sweep syntax.
  lr: tag(log, interval(3e-5, 5e-4))
  batch_size: [8, 16, 32]
  recipe.head_lr_factor: tag(log, interval(1, 30))
  head: [hierarchical, flat, dag]
  loss: [bce, pos_weight, asymmetric]
