"""Many runs from one command: the grid, its composition by Hydra, and its execution."""
