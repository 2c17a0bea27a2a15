"""Label 100,000 rows of Parquet on a local Spark by the manual's code, and compare with `predict`.

python -m benchmarks.spark MODEL

It needs Java and `pip install pyspark`. The texts are GoEmotions' comments, each with a number.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import persuasion

GUIDE = Path(__file__).parents[1] / "docs" / "guides" / "shipping.md"


def timed(folder: str, *arguments: str) -> float:
    began, environment = time.monotonic(), os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"}
    subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, check=True)
    return time.monotonic() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=lambda path: str(Path(path).resolve()))
    parser.add_argument("--rows", type=int, default=100_000)
    options = parser.parse_args()
    comments = persuasion.load_corpus(persuasion.compose("data=goemotions").data).train.texts
    texts = [f"{comments[row % len(comments)]} {row}" for row in range(options.rows - 3)]
    posts = pd.DataFrame({"text": [None, "", "Ці брехуни нищать наше місто", *texts]})
    posts = posts.assign(id=posts.index.astype(str), likes=posts.index % 97)
    (code,) = re.findall(r"```python\n([^`]*SparkSession[^`]*)```", GUIDE.read_text("utf-8"))
    with tempfile.TemporaryDirectory() as folder:
        posts.to_parquet(Path(folder, "posts.parquet"), row_group_size=5000)
        command = "-m", "persuasion"
        timed(folder, *command, "export", options.model, "--to", "mlflow", "-o", "pyfunc")
        by_spark = timed(folder, "-c", code)
        alone = timed(
            folder, *command, "predict", options.model, "posts.parquet", "-o", "o.parquet"
        )
        spark_rows, our_rows = (
            pd.read_parquet(Path(folder, name)).set_index("id").loc[posts.id]
            for name in ("labelled.parquet", "o.parquet")
        )
    differing = sum(
        list(a) != list(b) for a, b in zip(spark_rows.labels, our_rows.labels, strict=True)
    )
    print(f"{differing} of {len(spark_rows):,} rows differ in their labels.")
    print(f"The other columns are kept: {spark_rows.likes.equals(our_rows.likes)}.")
    print(f"Spark took {by_spark:.0f} s, and predict {alone:.0f} s.")


if __name__ == "__main__":
    main()
