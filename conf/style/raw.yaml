name: raw
_target_: persuasion.data.styles.raw
