# No text, for a model of the picture alone.
name: blank
_target_: persuasion.data.styles.blank
