# The system that won the cross-validation on the 2021 memes: the mean of four models on three folds.
set: {recipe: best, folds: 3, fold: all, ensemble.method: mean}
grids:
  - model: [minilm, roberta-base, mpnet, modernbert]
