alias: modernbert
hub_id: answerdotai/ModernBERT-base
name: ${.hub_id}
