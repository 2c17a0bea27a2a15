# By the size of the corpus: `probe`, `few`, `small`, or `paper` where that makes enough updates.
defaults: [paper, _self_]
name: auto
