import pytest
from helpers import (
    train,
    write_rows,
)
from marked import rows

import persuasion


@pytest.fixture(scope="session")
def corpus(tmp_path_factory, tiny):
    folder = tmp_path_factory.mktemp("corpus")
    (folder / "t.yaml").write_text("home: [pets, drink]")
    data = [f"data.train={write_rows(folder / 'd.json', rows())}", f"data.taxonomy={folder}/t.yaml"]
    return [*data, f"model.name={tiny()}", "recipe=small", "lr=5e-3", "tracking=false"]


@pytest.fixture(scope="session")
def marking(corpus, tmp_path_factory):
    return train(
        *corpus,
        "head=evidence",
        "epochs=20",
        "model.dropout=0",  # so that what it learns does not hang on a few masks
        "metric=span_f1",
        f"output_dir={tmp_path_factory.mktemp('r')}",
    )


@pytest.fixture(scope="session")
def models(corpus, marking, tmp_path_factory):
    tfidf = train(*corpus, "system=tfidf", f"output_dir={tmp_path_factory.mktemp('r')}")
    return {"trained": persuasion.load(marking.path), "explanation": persuasion.load(tfidf.path)}
