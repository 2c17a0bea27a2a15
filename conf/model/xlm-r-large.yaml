alias: xlm-r-large
hub_id: FacebookAI/xlm-roberta-large
name: ${.hub_id}
