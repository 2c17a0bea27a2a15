name: semeval2021
