# Short arguments from a game, judged for four of our labels (Habernal et al., 2017).
name: argotario
train: [argotario]
