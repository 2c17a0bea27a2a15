alias: bert-large-uncased
hub_id: google-bert/bert-large-uncased
name: ${.hub_id}
