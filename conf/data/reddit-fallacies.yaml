# Reddit comments, each judged for one of three of our labels (Sahai et al., 2021).
name: reddit-fallacies
train: [reddit-fallacies]
