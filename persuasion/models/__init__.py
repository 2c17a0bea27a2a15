"""Backbones (tokens to a vector), heads (a vector to logits) and losses."""
