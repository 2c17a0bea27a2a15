# Claims about the climate, judged for three of our labels (Zanartu et al., 2024).
name: flicc
train: [flicc]
