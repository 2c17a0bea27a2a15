# The whole search space in Table 3 of Wunderle et al. (2024): 160 runs.
set: {recipe: paper, model.windows: false}
grids:
  - model:
      - bert-base
      - bert-base-uncased
      - hatebert
      - bert-hateful-memes
      - bert-large
      - bert-large-uncased
      - xlm-r-base
      - xlm-r-large
      - llama-2-7b
      - llama-2-13b
    lr: [5e-5, 5e-4]
    loss: [weighted, bce]
    style: [cleaned, all_lower]
    head: [hierarchical, flat]
