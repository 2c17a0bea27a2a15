"""From `data=` to the splits of a run: built-in corpora, cuts, folds and added examples."""
