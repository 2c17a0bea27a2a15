# For corpora of hundreds of examples, on which `paper` makes too few updates.
name: small
lr: 4e-5
model_lr:
  minilm: 1e-4
  minilm-multilingual: 1e-4
  bert-large: 2e-5
  bert-large-uncased: 2e-5
  modernbert: 8e-5
  mpnet: 1e-4
  xlm-r-large: 2e-5
  llama-2-7b: 2e-4
  llama-2-13b: 2e-4
  llama-2-70b: 1e-4
  smollm2: 5e-4
  roberta-large: 2e-5
  roberta-large-top: 9e-5
epochs: 5
batch_size: 16
head_lr_factor: 10.0
warmup: 0.1
weight_decay: 0.01
max_grad_norm: 1.0
pooling: mean
prior_bias: true
epoch_threshold: null
