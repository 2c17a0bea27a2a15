"""This package defines what is stored, each format with its version. Only it knows earlier ones."""
