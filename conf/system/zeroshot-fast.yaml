# No training, and far faster: how near a text's embedding is to each description's.
name: zeroshot-fast
_target_: persuasion.systems.zeroshot.ZeroShot
model: sentence-transformers/all-MiniLM-L6-v2
descriptions: null
