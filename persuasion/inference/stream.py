"""Labelling any number of examples, a chunk at a time."""

from collections.abc import Iterator

from persuasion.console import Progress
from persuasion.data.examples import Example, in_chunks
from persuasion.data.translation import Translator, report_failures, translate
from persuasion.inference.predictor import Prediction, Predictor


def label_stream(
    predictor: Predictor,
    examples: Iterator[Example],
    translator: Translator | None,
    failures: dict[str, str],
) -> Iterator[tuple[Example, Prediction]]:
    """A text that could not be translated gets no labels, and its id joins `failures`."""
    nothing = Prediction([], [], dict.fromkeys(predictor.taxonomy.labels, 0.0))
    with Progress("labelling", None, "text") as progress:
        for chunk in in_chunks(examples):
            texts: list[str | None] = [example.text for example in chunk]
            if translator:
                results = translate(translator, [example.text for example in chunk])
                failures |= report_failures("input", [example.id for example in chunk], results)
                texts = [result.text for result in results]
            predictions = iter(predictor.predict([text for text in texts if text is not None]))
            for example, text in zip(chunk, texts, strict=True):
                yield example, nothing if text is None else next(predictions)
            progress.advance(len(chunk))
