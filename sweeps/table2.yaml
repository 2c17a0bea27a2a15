# The members of the ensemble in Tables 1 and 2 of Wunderle et al. (2024).
set: {recipe: paper, model.windows: false}
grids:
  - {model: llama-2-13b, loss: bce, style: all_lower, head: hierarchical, seed: [0, 1, 2, 3]}
