# A model on this machine. MADLAD-400 covers many languages, and needs no source language.
name: local
_target_: persuasion.data.translation.local.LocalTranslator
model: google/madlad400-3b-mt  # The translation model: a hub id or a folder.
revision: null  # The model's commit or branch on the hub.
prompt: "<2{code}> {text}"  # The model's input. `{code}` stands for the target language.
batch_size: 16  # How many texts are translated at once.
max_tokens: 512  # The most tokens of a text, and of its translation.
