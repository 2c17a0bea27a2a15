"""What frozen layers save on bert-base, in whole processes on the 2021 memes.

python -m benchmarks.freezing [key=value ...]
"""

import sys

from benchmarks.grid import SETTINGS
from benchmarks.timing import from_nothing, python, timed


def main() -> None:
    with from_nothing() as runs:
        common = [*SETTINGS, "data=semeval2021", "model=bert-base", f"output_dir={runs}"]

        def seconds(*own: str) -> float:
            return timed(lambda: python("persuasion.train", *common, *sys.argv[1:], *own), 1)[0]

        frozen = ["model.freeze=10", "lr=2e-4"]
        cold, warm, whole = seconds(*frozen), seconds(*frozen, "seed=1"), seconds()
    print(
        f"bert-base: whole {whole:.0f} s; on 10 frozen layers {cold:.0f} s with an empty cache, "
        f"and {warm:.0f} s with a warm one, {whole / warm:.2f} times as fast."
    )


if __name__ == "__main__":
    main()
