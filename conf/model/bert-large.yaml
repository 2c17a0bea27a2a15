alias: bert-large
hub_id: google-bert/bert-large-cased
name: ${.hub_id}
