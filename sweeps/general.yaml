# The small model for any text, which `make model` builds.
set:
  data: general
  data.translations: added
  model: minilm-multilingual
  model.layers: 11
  model.freeze: 5
  model.dropout: 0
  recipe: small
  recipe.last_epoch: true
  head: evidence
  threshold: calibrated
  threshold.own_share: 0.5
  threshold.leniency: 1.6  # texts to be labelled often have more techniques than validation has
  span_edge: 0.33
  lr: 2.5e-4
  epochs: 2
  batch_size: 32
