alias: llama-2-7b
hub_id: meta-llama/Llama-2-7b-hf
name: ${.hub_id}
quantize: true
