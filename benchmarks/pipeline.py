"""Label one text by transformers alone: `python -m benchmarks.pipeline MODEL TEXT`."""

import sys

from transformers import pipeline

if __name__ == "__main__":
    print(pipeline("text-classification", sys.argv[1], top_k=None)(sys.argv[2]))
