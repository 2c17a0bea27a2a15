# No teacher is trained.
name: none
