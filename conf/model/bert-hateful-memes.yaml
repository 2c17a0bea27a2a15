# It loads from a pinned revision with safetensors, since its main branch has only a pickle.
alias: bert-hateful-memes
hub_id: limjiayi/bert-hateful-memes-expanded
name: ${.hub_id}
