# A baseline: logistic regression on TF-IDF features.
name: tfidf
_target_: persuasion.systems.tfidf.Tfidf
c: 10.0  # The inverse strength of the L2 penalty.
max_features: 100000  # The most character n-grams that become features.
