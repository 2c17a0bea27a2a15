"""The benchmarks measure speed and scale. docs/reference/speed.md has the method and figures."""
