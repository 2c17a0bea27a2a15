"""This package turns `data=` into a run's splits: built-in corpora, cuts, folds and additions."""
