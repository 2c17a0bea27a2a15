# The loss of Ridnik et al. (2021), which counts easy negatives for less.
name: asymmetric
_target_: persuasion.models.losses.asymmetric
gamma_positive: 0.0  # How strongly easy positives are discounted. 0 is not at all.
gamma_negative: 4.0  # How strongly easy negatives are discounted. 0 is not at all.
margin: 0.05  # A negative whose probability is under this costs nothing.
