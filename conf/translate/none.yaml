# Texts in another language are read as they are.
name: none
