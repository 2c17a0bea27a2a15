# Seven open corpora and our model-written texts, mixed for a model of any text.
name: general
train:
  - semeval2021
  - codeswitched
  - flicc
  - reddit-fallacies
  - argotario
  - {path: xquad, limit: 2400, weight: 4}
  - {path: clinc, limit: 300, weight: 2}
  - written-memes
  - written
