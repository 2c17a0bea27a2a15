alias: minilm-multilingual
hub_id: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
name: ${.hub_id}
