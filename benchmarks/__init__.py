"""Speed and scale. docs/speed.md has the method and the figures."""
