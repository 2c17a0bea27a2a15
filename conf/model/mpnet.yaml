alias: mpnet
hub_id: sentence-transformers/all-mpnet-base-v2
name: ${.hub_id}
