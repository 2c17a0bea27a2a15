# A head on the lowest 17 layers of roberta-large, all frozen, so each text costs one pass.
name: roberta-large
model: FacebookAI/roberta-large
freeze: 17
layers: 17
lr: 3e-4
epochs: 4
batch_size: 32
translations: instead  # it reads only English
