alias: xlm-r-base
hub_id: FacebookAI/xlm-roberta-base
name: ${.hub_id}
