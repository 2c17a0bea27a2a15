# Evens out only real white space.
name: spaces
_target_: persuasion.data.styles.spaces
