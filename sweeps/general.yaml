# The model for any text that `make model` builds: a multilingual student of an English teacher.
set:
  data: general
  data.translations: added
  teacher: roberta-large
  model: minilm-multilingual
  model.freeze: 6
  model.dropout: 0
  recipe: small
  recipe.last_epoch: true
  head: evidence
  threshold: fixed
  threshold.value: 0.4  # the lowest that labels at most 5% of validation's neutral texts in each language
  lr: 3e-4
  epochs: 3
  batch_size: 32
