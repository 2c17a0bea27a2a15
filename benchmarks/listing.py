"""Time `persuasion ls` on 500 runs, as a whole process.

python -m benchmarks.listing
"""

import json
import shutil
import tempfile
from pathlib import Path
from statistics import median

import persuasion
from benchmarks.timing import python, timed

RUNS, REPEATS = 500, 5


def main(runs: int = RUNS, repeats: int = REPEATS) -> None:
    with tempfile.TemporaryDirectory() as name:
        overrides = ["data=demo", "system=tfidf", "tracking=false", f"output_dir={name}"]
        run = persuasion.run(persuasion.compose(*overrides))
        assert run
        result = json.loads((run.path / "result.json").read_bytes())
        for number in range(1, runs):  # copies, each of which passes for another setting
            result["hash"] = f"{number:012x}"
            result["settings"]["system"]["c"] = result["identity"]["training"]["system"] = number
            copy = shutil.copytree(run.path, Path(name, f"copy-{result['hash']}"))
            (copy / "result.json").write_text(json.dumps(result, indent=2), encoding="utf-8")
        seconds = timed(lambda: python("persuasion", "ls", "--runs", name), repeats)
    print(f"{runs} runs: {median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})")


if __name__ == "__main__":
    main()
