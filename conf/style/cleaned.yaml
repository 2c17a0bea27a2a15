# Line breaks, written or real, and runs of white space become one space.
name: cleaned
_target_: persuasion.data.styles.cleaned
