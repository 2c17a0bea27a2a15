alias: roberta-base
hub_id: FacebookAI/roberta-base
name: ${.hub_id}
