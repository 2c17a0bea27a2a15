# Adafactor, whose state takes almost no memory. Its `lr` is relative to a weight's size, so give one, such as 1e-3.
name: adafactor
_target_: persuasion.training.optimizers.adafactor
