"""Time a whole MiniLM run on a quiet machine, and beside one program that keeps a core busy.

python -m benchmarks.busy [--repeats N]
"""

import argparse
import subprocess
import sys
from statistics import median

from benchmarks.timing import from_nothing, machine, python, ratio, timed

RUN = ["model=minilm", "data=semeval2021", "epochs=3"]


def seconds() -> float:
    with from_nothing() as runs:
        return timed(lambda: python("persuasion.train", *RUN, f"output_dir={runs}"), 1)[0]


def seconds_beside_a_busy_program() -> float:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as program:
        try:
            return seconds()
        finally:
            program.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    rounds = range(parser.parse_args().repeats)
    pairs = [(seconds(), seconds_beside_a_busy_program()) for _ in rounds]
    quiet, busy = map(list, zip(*pairs, strict=True))
    print(machine())
    print(
        f"Quiet: {median(quiet):.0f} s. Busy: {median(busy):.0f} s, or {ratio(busy, quiet)} times."
    )


if __name__ == "__main__":
    main()
