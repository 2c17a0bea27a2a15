name: cleaned
_target_: persuasion.data.styles.cleaned
