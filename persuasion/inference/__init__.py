"""This package opens a saved model, and labels texts with it."""
