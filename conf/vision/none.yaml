# The model reads only the text.
name: none
