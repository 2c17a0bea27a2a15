alias: hatebert
hub_id: GroNLP/hateBERT
name: ${.hub_id}
