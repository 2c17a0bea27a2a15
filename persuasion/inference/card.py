"""The model card that goes with every saved model and ensemble."""

from typing import Any

from persuasion.markup import markdown_table, markdown_text

LIMITS = """\
## Limits

- It reads text alone, and knows only the kind of text that it was trained on.
- Validation chose the epoch and the thresholds, so its scores are optimistic.
- Rare labels have few examples behind them: see each label's F1 in the run's result.json.
- A label describes a text's wording. It does not show that the text is false, or its author's intent.
- The terms of the base model and of the training data apply to it.
"""
USE = """\
## Use

```python
import persuasion

model = persuasion.load("path/to/this/folder")
print(model.predict("Everyone is switching to oat milk. Why haven't you?").labels)
```
"""


def model_card(name: str, result: dict[str, Any]) -> str:
    data = result["data"]
    rows = [
        [
            split,
            str(found["examples"]),
            result["splits"][split]["translation"],
            *(f"{found[key]:.3f}" for key in ("hP", "hR", "hF1")),
            "{:.3f} to {:.3f}".format(*found["hF1_interval"]),
        ]
        for split, found in result["metrics"].items()
    ]
    header = ["split", "examples", "translation", "hP", "hR", "hF1", "95% interval"]
    trained = (
        f"Trained on {data['train_examples']:,} examples of {data['name']} "
        f"({' + '.join(data['trained_on'])}; data hash {data['hash']}). {data['caveat'] or ''}"
    )
    sections = [
        f"# {markdown_text(name)}\n",
        "A hierarchical multi-label text classifier, made with persuasion.\n",
        markdown_table(["choice", "value"], list(result["axes"].items())),
        f"## Data\n\n{markdown_text(trained.strip())}\n",
        f"## Scores\n\n{markdown_table(header, rows)}",
        USE,
        LIMITS,
    ]
    return "\n".join(sections)
