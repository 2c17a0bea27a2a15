"""Invented support tickets, whose true shares are known."""

import csv
import random
from pathlib import Path

from helpers import table

CUES = {"Billing": "invoice refund", "Outage": "offline broken", "Praise": "lovely thanks"}
FILLER = [
    "the",
    "team",
    "wrote",
    "again",
    "about",
    "our",
    "account",
    "this",
    "morning",
    "and",
    "we",
    "saw",
    "it",
    "later",
]


def write_csv(path, rows, **dialect):
    with Path(path).open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return Path(path)


def tickets(count, seed, cues=CUES):
    """Billing is far more frequent by mail, and outages rise. A label's cue may be missing."""
    draw, rows = random.Random(seed), []
    for number in range(count):
        source, month = draw.choices(["mail", "chat", "fax"], [60, 39, 1])[0], draw.randint(1, 6)
        rates = {
            "Billing": 0.6 if source == "mail" else 0.1,
            "Outage": month**2 / 50,
            "Praise": 0.03,
        }
        labels = [label for label, rate in rates.items() if draw.random() < rate]
        words = [*draw.sample(FILLER, 6), *(cues[one] for one in labels if draw.random() < 0.8)]
        text = f"{' '.join(draw.sample(words, len(words)))} {seed}x{number}"
        date = f"{draw.randint(1, 28)}/{month}/2024"
        rows.append(
            {"id": f"t{number}", "text": text, "source": source, "date": date, "labels": labels}
        )
    return rows


def as_cells(rows):
    return [row | {"labels": ";".join(row["labels"]) or "none"} for row in rows]


def fill(sheet, rows, most=None):
    gold = {row["id"]: row["labels"] for row in as_cells(rows)}
    cells = table(sheet)
    write_csv(
        sheet,
        [row | {"labels": gold[row["id"]]} for row in cells[:most]] + cells[len(cells[:most]) :],
    )
