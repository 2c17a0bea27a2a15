# The large model for any text, which `make model MODEL=general-large` builds.
set:
  data: general
  data.translations: added
  model: xlm-r-large
  model.layers: 17
  model.freeze: 15
  model.dropout: 0
  recipe: small
  recipe.last_epoch: true
  head: evidence
  threshold: calibrated
  threshold.own_share: 0.5
  threshold.leniency: 1.6  # texts to be labelled often have more techniques than validation has
  span_edge: 0.33
  lr: 1e-4
  epochs: 2
  batch_size: 32
