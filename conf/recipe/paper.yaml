# The recipe of Wunderle et al. (2024), with the details that their released code adds.
name: paper
lr: 5e-5
model_lr: {llama-2-7b: 5e-4, llama-2-13b: 5e-4, llama-2-70b: 5e-4, smollm2: 5e-4}
epochs: 10
batch_size: 128
head_lr_factor: 1.0
warmup: 0.0
weight_decay: 0.01
max_grad_norm: 1.0
pooling: native
prior_bias: false
epoch_threshold: 0.2
