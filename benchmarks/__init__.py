"""Speed and scale. docs/reference/speed.md has the method and the figures."""
