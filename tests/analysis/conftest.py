import pytest
from helpers import train
from tickets import as_cells, tickets, write_csv


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """It has its own taxonomy, and has seen none of `posts`."""
    folder = tmp_path_factory.mktemp("tickets")
    (folder / "labels.yaml").write_text("Problem: [Billing, Outage]\nPraise: []\n")
    data = write_csv(folder / "train.csv", as_cells(tickets(300, 1)))
    files = [f"data.train={data}", f"data.taxonomy={folder / 'labels.yaml'}"]
    return train(
        "system=tfidf", "data=custom", *files, "tracking=false", f"output_dir={folder}"
    ).path


@pytest.fixture
def posts():
    rows = tickets(1500, 2)
    write_csv(
        "posts.csv", [{key: one for key, one in row.items() if key != "labels"} for row in rows]
    )
    return rows
