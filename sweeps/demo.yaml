# A first look: two baselines and a small real grid, in a few minutes on a laptop.
set: {data: demo}
grids:
  - system: [constant, tfidf]
  - {model: minilm, recipe: small, loss: [bce, weighted], head: [hierarchical, flat]}
