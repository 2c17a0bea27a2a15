# As `cleaned`, in lower case.
name: all_lower
_target_: persuasion.data.styles.all_lower
