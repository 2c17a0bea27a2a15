alias: bert-hateful-memes
hub_id: limjiayi/bert-hateful-memes-expanded
name: ${.hub_id}
