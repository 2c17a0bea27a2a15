alias: bert-base-uncased
hub_id: google-bert/bert-base-uncased
name: ${.hub_id}
