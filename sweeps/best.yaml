# The mean of four fully fine-tuned encoders on three folds. On the 2021 memes, `sweeps=strong` scores higher.
set: {recipe: best, folds: 3, fold: all, ensemble.method: mean}
grids:
  - model: [minilm, roberta-base, mpnet, modernbert]
