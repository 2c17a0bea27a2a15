# @package _global_
# Laken (2024). It sets its own rate, epochs and batch size, so `recipe` has no effect on it.
defaults:
  - override /style: raw  # it tidies the text itself, and needs capitals to find names

lr: 0.001
epochs: 50  # of module 3, and the most for the other two
batch_size: 256  # chosen by cross-validation on the 2021 training and validation memes

system:
  name: fralak
  _target_: persuasion.systems.fralak.Fralak
  embedder: sentence-transformers/stsb-xlm-r-multilingual
  ner: Babelscape/wikineural-multilingual-ner
  normalize: true  # repeated characters, white space and laughter
  names: true  # replace people's names
  modules: all  # or only the `first` (a classifier) or the `second` (the path writer)
  hidden: 128
  first_epochs: 45
  second_epochs: 25
  max_length: 50  # words that module 2 may write
  depths: all  # or train module 2 on the `deepest` strings only
  cell: rnn  # or gru, lstm
  end_penalty: 0.0  # taken from the end token's output, which lies between about 0 and 1
  loss: cross_entropy  # or bce, for modules 1 and 3
  path_input: words  # module 3 reads which words were written; `numbers` is the released code's form
  out_of_fold: false  # train module 3 on outputs for texts that modules 1 and 2 did not see
