# The 2021 memes, with their pictures and 22 techniques.
name: semeval2021-images
