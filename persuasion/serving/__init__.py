"""Serving puts a model behind HTTP, with a queue before the model and guards before both."""
