"""This module gives a few ordinary texts to whatever must see some before the user's."""

import json

from persuasion.base.files import RESOURCES


def demo_texts(count: int | None = None) -> list[str]:
    lines = (RESOURCES / "demo" / "train.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line)["text"] for line in lines[:count]]
