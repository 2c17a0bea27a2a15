# No training, and far faster than `zeroshot`: how near a text's embedding is to each description's.
name: zeroshot-fast
_target_: persuasion.systems.zeroshot.ZeroShot
model: sentence-transformers/all-MiniLM-L6-v2  # The sentence embedder.
descriptions: null  # A YAML file with `label: a sentence`. The 20 techniques need none.
