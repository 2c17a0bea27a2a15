# Laken (2024): the run of its Table 1, then the six variants of its Table 2.
set:
  system: fralak
  model.windows: false
  train_on: [train, validation, dev]
grids:
  - train_on: [[train, validation]]
  - {}
  - system.names: false
  - {system.names: false, system.normalize: false}
  - system.modules: [first, second]
  - system.max_length: 100
