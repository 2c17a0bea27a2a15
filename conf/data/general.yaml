# Open corpora, model-labelled passages and model-written texts, mixed for a model of any text.
name: general
train:
  - {path: semeval2021, weight: 3}
  - codeswitched
  - flicc
  - argotario
  # A corpus that judged few labels teaches little for its length.
  - {path: reddit-fallacies, limit: 1000}
  - {path: whataboutism, limit: 500}
  - {path: fallacyes, limit: 600}
  - {path: germeval, limit: 600}
  - {path: xquad, limit: 1200, weight: 4}
  - {path: clinc, limit: 300, weight: 3}
  - {path: passages, train_only: false}  # its validation has the techniques at their natural rates
  - {path: passages-sought, limit: 2000}
  - {path: passages-translated, limit: 1600}
  - {path: written-memes, limit: 700}
  - {path: written, limit: 2000}
  - {path: written-paragraphs, weight: 3}
  - {path: written-remarks, weight: 2}
