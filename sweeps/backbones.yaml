# Larger models and other systems on the folds of `screen`, with the head and loss that won there.
set: {folds: 3, fold: all, evaluate: false, keep: all}
grids:
  - {model: [modernbert, roberta-base, mpnet], recipe: small, epochs: 4}
  - system: tfidf
  - {system: fralak-small, system.loss: bce, system.names: false, model.windows: false}
