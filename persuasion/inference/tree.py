"""A prediction drawn as the part of the hierarchy that it covers."""

from collections.abc import Iterator, Sequence

from persuasion.inference.predictor import Prediction
from persuasion.taxonomy import Taxonomy


def draw(taxonomy: Taxonomy, prediction: Prediction) -> str:
    """A label with two parents stands under both. Its own children are drawn once."""
    expanded: set[str] = set()

    def lines(names: Sequence[str], indent: str | None) -> Iterator[tuple[str, str]]:
        shown = [name for name in names if name in prediction.labels]
        shown.sort(key=prediction.probabilities.__getitem__, reverse=True)
        for name in shown:
            twig, stem = ("└─ ", "   ") if name == shown[-1] else ("├─ ", "│  ")
            yield (name if indent is None else indent + twig + name), name
            if name not in expanded:
                expanded.add(name)
                yield from lines(taxonomy.children[name], "" if indent is None else indent + stem)

    drawn = list(lines([name for name in taxonomy.labels if not taxonomy.parents[name]], None))
    width = max((len(line) for line, _ in drawn), default=0)
    rows = [f"{line:{width}}  {prediction.probabilities[name]:.2f}" for line, name in drawn]
    return "\n".join(rows) or "(no label)"
