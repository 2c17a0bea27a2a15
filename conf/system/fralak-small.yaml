# @package _global_
# Laken's system over two smaller models. This NER model knows English only.
defaults: [fralak, _self_]

system:
  name: fralak-small
  embedder: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
  ner: dslim/bert-base-NER
