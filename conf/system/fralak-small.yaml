# @package _global_
# The system `fralak`, with its options, over two smaller models.
defaults: [fralak, _self_]

system:
  name: fralak-small
  # The model that embeds the texts.
  embedder: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
  ner: dslim/bert-base-NER  # The model that finds people's names. This one knows only English.
