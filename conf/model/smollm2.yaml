alias: smollm2
hub_id: HuggingFaceTB/SmolLM2-135M-Instruct
name: ${.hub_id}
