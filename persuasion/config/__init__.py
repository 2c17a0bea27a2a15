"""Settings, and the swappable parts that they name."""
