"""This test runs the system with spans that the manual shows, taken from its page."""

from pathlib import Path

from helpers import cli, runs, write_manual_files, write_rows
from marked import rows

import persuasion


def test_a_system_with_spans_is_one_short_file(monkeypatch):
    write_manual_files("lexicon.py", "myconf/system/lexicon.yaml")
    assert len(Path("lexicon.py").read_text().splitlines()) < 60
    monkeypatch.syspath_prepend(Path.cwd())
    data = [f"data.train={write_rows('d.json', rows())}", "data.taxonomy=infer", "tracking=false"]
    systems = ["system=lexicon,tfidf", "ensemble.method=mean"]

    cli("train", "--config-dir", "myconf", "-m", *data, *systems)

    marking = [run for run in runs() if "span_f1" in run.headline]
    assert {run.result["axes"]["system"] for run in marking} == {"lexicon", "ensemble"}
    for run in marking:
        assert run.headline["span_f1"] > 0.9
        model, text = persuasion.load(run.path, trust_code=True), "We  sun\nthe CAT, a hat"
        prediction = model.predict(text, any_language=True)
        marked_words = [(text[span.start : span.end], span.label) for span in prediction.spans]
        assert marked_words == [("CAT", "pets")]
