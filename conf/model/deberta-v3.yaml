# It loads from a pinned revision with safetensors, since its main branch has only a pickle.
alias: deberta-v3
hub_id: microsoft/deberta-v3-base
name: ${.hub_id}
