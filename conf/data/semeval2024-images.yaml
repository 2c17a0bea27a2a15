# The 2024 memes, with their pictures.
name: semeval2024-images
