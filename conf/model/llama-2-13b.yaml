alias: llama-2-13b
hub_id: meta-llama/Llama-2-13b-hf
name: ${.hub_id}
quantize: true
