# Seven open corpora and our model-written texts, for a model of any text.
name: general
train:
  - semeval2021
  - codeswitched
  - flicc
  - reddit-fallacies
  - argotario
  - {path: xquad, limit: 1500}
  - {path: clinc, limit: 300}
  - written-memes
  - written
