# The system chosen by cross-validation on the 2021 memes with their pictures. One member sees them.
set:
  data: semeval2021-images
  model: roberta-large-top
  model.freeze: 20
  recipe: small
  lr: 3e-4
  head: evidence
  threshold: fine
  folds: 3
  refit: true
  ensemble.method: mean
  ensemble.threshold: fine
grids:
  - {vision: siglip, epochs: 10}
  - {data.augment: memes, epochs: 5}
