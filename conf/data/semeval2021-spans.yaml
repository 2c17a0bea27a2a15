# The 2021 memes, with the words that carry each technique.
name: semeval2021-spans
