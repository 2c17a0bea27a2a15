defaults:
  - schema  # persuasion/config/settings.py, with the default of every top-level key
  - data: auto
  - model: bert-base
  - style: all_lower
  - loss: bce
  - head: hierarchical
  - step: plain
  - optimizer: adamw
  - schedule: linear
  - recipe: auto
  - threshold: global
  - metric: hF1
  - translate: none
  - vision: none
  - teacher: none
  - system: finetune
  - sweeps: null
  - override hydra/sweeper: persuasion
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
  - _self_

# A run's folder is named by its hash, so Hydra needs none. Launchers keep their logs here.
hydra:
  job:
    name: train
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${output_dir}/.launcher/${now:%Y-%m-%d_%H-%M-%S}
