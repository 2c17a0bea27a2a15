# The model family's stock head, with one output for each label.
name: flat
_target_: persuasion.models.heads.flat.FlatHead
dense: true  # Whether RoBERTa and XLM-R keep the extra layer of their stock head.
