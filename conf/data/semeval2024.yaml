# The memes of SemEval-2024 Task 4, which need an agreement with its organisers.
name: semeval2024
