# Table 5 of Wunderle et al. (2024): 32 runs of encoders and two of LLaMA 2.
set: {recipe: paper, model.windows: false}
grids:
  - model: [xlm-r-base, bert-large-uncased, bert-hateful-memes, xlm-r-large]
    loss: [weighted, bce]
    style: [cleaned, all_lower]
    head: [hierarchical, flat]
  - {model: [llama-2-7b, llama-2-13b], loss: bce, style: all_lower, head: hierarchical}
