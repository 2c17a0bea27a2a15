"""Errors, files, the terminal and other plumbing that every part uses."""
