alias: minilm
hub_id: sentence-transformers/all-MiniLM-L6-v2
name: ${.hub_id}
