# The specialist for English memes, chosen by cross-validation on the 2021 memes with spans.
set:
  data: semeval2021-spans
  recipe: strong
  head: evidence
  threshold: fine
  folds: 3
  refit: true
  ensemble.method: mean
  ensemble.threshold: fine
grids:
  - {model: roberta-large-top, data.augment: [null, memes]}
  - {model: minilm, epochs: 4}
