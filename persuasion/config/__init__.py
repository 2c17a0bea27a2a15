"""A run's settings are declared here, and the swappable parts that they name are built."""
