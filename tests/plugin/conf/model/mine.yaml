alias: mine
hub_id: ${oc.env:OWN_MODEL}
name: ${.hub_id}
