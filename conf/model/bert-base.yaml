alias: bert-base
hub_id: google-bert/bert-base-cased
name: ${.hub_id}
