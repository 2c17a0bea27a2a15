name: semeval2024
