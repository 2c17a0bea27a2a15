# The text as it is.
name: raw
_target_: persuasion.data.styles.raw
