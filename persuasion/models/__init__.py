"""A network is a backbone (tokens to a vector) under a head (a vector to logits), with a loss."""
