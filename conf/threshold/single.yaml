# Exactly one label a text: the likeliest leaf.
name: single
_target_: persuasion.scoring.decisions.single
