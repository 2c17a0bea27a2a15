"""A saved model in use: opening it, and labelling texts with it."""
