# @package _global_
# The system of Laken (2024). It sets its own rate, epochs and batch size, and ignores `recipe`.
defaults:
  - override /style: raw  # it tidies the text itself, and needs capitals to find names

lr: 0.001
epochs: 50  # of module 3, and the most for the other two
batch_size: 256  # chosen by cross-validation on the 2021 training and validation memes

system:
  name: fralak
  _target_: persuasion.systems.fralak.Fralak
  embedder: sentence-transformers/stsb-xlm-r-multilingual  # The model that embeds the texts.
  ner: Babelscape/wikineural-multilingual-ner  # The model that finds people's names.
  normalize: true  # Whether repeated characters, white space and laughter are evened out.
  names: true  # Whether people's names are replaced.
  modules: all  # `all` three, or only the `first` (a classifier) or the `second` (a path writer).
  hidden: 128  # The size of the modules' hidden layers.
  first_epochs: 45  # The epochs of module 1, the classifier.
  second_epochs: 25  # The epochs of module 2, the path writer.
  max_length: 50  # The most words that module 2 may write.
  depths: all  # Whether module 2 trains on `all` strings of labels, or only on the `deepest`.
  cell: rnn  # The recurrent cell of module 2: `rnn`, `gru` or `lstm`.
  end_penalty: 0.0  # What is taken from the end token's output, which lies between about 0 and 1.
  loss: cross_entropy  # The loss of modules 1 and 3: `cross_entropy` or `bce`.
  # What module 3 reads of a path: its `words`, or `numbers` as in the released code.
  path_input: words
  # Whether module 3 trains on outputs for texts that modules 1 and 2 did not see.
  out_of_fold: false
