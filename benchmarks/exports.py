"""Read few and many posts of each platform's export, and show the time and the peak memory.

python -m benchmarks.exports [--posts 10000 100000]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from persuasion.base.console import plain_table

TEXT = "Only a fool would trust the harbour board again, and the buses &amp; trams run from May."
TWEET = {"id_str": "#", "created_at": "Mon Mar 04 09:00:00 +0000 2024", "full_text": TEXT}
POST = {"id": "#", "text": TEXT, "author_id": "7", "created_at": "2024-03-04T09:00:00Z"}
COMMENT = {"id": "#", "snippet": {"textOriginal": TEXT, "publishedAt": "2024-03-04T09:00:00Z"}}
MESSAGE = {"id": "#", "type": "message", "date": "2024-03-04T09:00:00", "text": ["A ", TEXT]}
# What opens the file, one value, and what closes it. Without those, each value has a line.
EXPORTS: dict[str, tuple[str, dict[str, Any], str]] = {
    "X, archive": ("window.YTD.tweets.part0 = [", {"tweet": TWEET}, "]"),
    "X, v1.1": ("", TWEET, ""),
    "X, v2": ("", {"data": [POST], "includes": {"users": [{"id": "7", "username": "a"}]}}, ""),
    "Telegram": ('{"name": "A", "type": "public_channel", "id": 1, "messages": [', MESSAGE, "]}"),
    "Reddit": ("", {"id": "#", "subreddit": "a", "created_utc": 1709542800, "body": TEXT}, ""),
    "YouTube": ('{"items": [', {"snippet": {"topLevelComment": COMMENT}}, "]}"),
    "Meta": ('{"messages": [', {"sender_name": "A", "timestamp_ms": 2e12, "content": TEXT}, "]}"),
}
MEASURED = """
import resource, sys, time
from persuasion.reading.rows import Rows
start = time.process_time()
posts = sum(bool(example.text) for example, _ in Rows(sys.argv[1]))
print(posts, time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def measured(name: str, posts: int) -> str:
    start, value, end = EXPORTS[name]
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "export")).open("w", encoding="utf-8") as stream:
            for number in range(posts):
                before = start if not number else ",\n" if start else "\n"
                stream.write(before + json.dumps(value).replace("#", str(number)))
            stream.write(end)
        output = subprocess.check_output([sys.executable, "-c", MEASURED, path], text=True)
    found, seconds, kilobytes = map(float, output.split())
    assert found == posts
    return f"{seconds:.1f} s, {kilobytes / 1024:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, nargs="+", default=[10_000, 100_000])
    sizes = parser.parse_args().posts
    rows = [[name, *(measured(name, size) for size in sizes)] for name in EXPORTS]
    print(plain_table(["export", *(f"{size:,} posts" for size in sizes)], rows))


if __name__ == "__main__":
    main()
