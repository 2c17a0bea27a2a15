# One output for each label.
name: flat
_target_: persuasion.models.heads.flat.FlatHead
dense: true  # false drops the extra layer of RoBERTa's and XLM-R's stock head
