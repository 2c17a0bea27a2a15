# Its main branch may have pickled weights only. Then set model.revision to a safetensors conversion.
alias: deberta-v3
hub_id: microsoft/deberta-v3-base
name: ${.hub_id}
