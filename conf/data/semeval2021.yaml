# The English memes of SemEval-2021 Task 6. They download themselves.
name: semeval2021
