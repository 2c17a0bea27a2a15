"""What is stored on disk, each format with its version. Only this package knows earlier ones."""
