# Table 4 of Wunderle et al. (2024): 32 runs.
set: {recipe: paper, model.windows: false}
grids:
  - model: [bert-large, hatebert, bert-base, bert-base-uncased]
    loss: [weighted, bce]
    style: [cleaned, all_lower]
    head: [hierarchical, flat]
