# Runs of real white space become one space. A written backslash and `n` stay.
name: spaces
_target_: persuasion.data.styles.spaces
