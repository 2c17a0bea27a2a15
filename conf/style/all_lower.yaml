# The text in lower case, with line breaks and runs of white space as one space.
name: all_lower
_target_: persuasion.data.styles.all_lower
