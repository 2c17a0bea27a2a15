# One threshold, and a floor that a label's ancestors must pass.
name: gated
_target_: persuasion.scoring.decisions.gated
floors: [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6]  # The floors to choose from. 0 drops nothing.
