"""Every part builds on these: errors, files, the terminal and other plumbing."""
