# Counts easy negatives for less.
name: asymmetric
_target_: persuasion.models.losses.asymmetric
gamma_positive: 0.0
gamma_negative: 4.0
margin: 0.05
