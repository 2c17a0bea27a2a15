import json
from persuasion.data.examples import Example


def read_examples(path, taxonomy=None, layout=None, **_):
    t = path.read_text()
    rows = json.loads(t) if t.startswith("[") else map(json.loads, t.splitlines())
    return [Example(r["id"], r["text"], tuple(r["labels"])) for r in rows]
