# Reddit comments with their emotions (Demszky et al., 2020), from $PERSUASION_DATA/goemotions.
name: goemotions
train: ${oc.env:PERSUASION_DATA,data}/goemotions/train.tsv
validation: ${oc.env:PERSUASION_DATA,data}/goemotions/dev.tsv
test: ${oc.env:PERSUASION_DATA,data}/goemotions/test.tsv
taxonomy: ${oc.env:PERSUASION_DATA,data}/goemotions/taxonomy.yaml
label_names: ${oc.env:PERSUASION_DATA,data}/goemotions/labels.txt
text_column: 0
label_column: 1
id_column: 2
