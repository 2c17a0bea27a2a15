"""Images that clients send are read one at a time, beside the model, and are never stored."""

import asyncio
import base64
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from typing import Any

from persuasion.base.errors import UserError
from persuasion.data.examples import Example
from persuasion.inference.prediction import Prediction
from persuasion.serving.queue import Full

MOST_IMAGES = 32  # in a request, and waiting

Words = list[tuple[str, Any]]


class ImageReader:
    """An image reader turns images in base64 into examples, by OCR where they have no text."""

    def __init__(self, script: str | None) -> None:
        self.script, self.waiting = script, 0
        self._thread = ThreadPoolExecutor(1)
        self._ocr: Any = None
        if script:
            self.ocr()  # a wrong one fails now

    def ocr(self) -> Any:
        from persuasion.data.images.ocr import Ocr

        self._ocr = self._ocr or Ocr(self.script, remember=False)
        return self._ocr

    async def __call__(
        self, images: Sequence[str], texts: Sequence[str] | None, with_places: bool
    ) -> list[tuple[Example, Words]]:
        if self.waiting + len(images) > MOST_IMAGES:
            raise Full
        self.waiting += len(images)
        try:
            examples = []
            for index, image in enumerate(images):
                text = texts[index] if texts else ""
                future = self._thread.submit(self._decode, index, image, text, with_places)
                examples.append(await asyncio.wrap_future(future))
            return examples
        finally:
            self.waiting -= len(images)

    def _decode(
        self, index: int, encoded: str, text: str, with_places: bool
    ) -> tuple[Example, Words]:
        from persuasion.data.images.picture import Picture

        content = "".join(encoded.rpartition(";base64,")[2].split())  # browsers make data: URLs
        try:
            picture = Picture(f"images.{index}", base64.b64decode(content, validate=True))
        except ValueError:
            message = f"images.{index}: send the file's content in base64, not a name."
            raise UserError(message) from None
        picture.open()
        text = text if text.strip() else self.ocr().text(picture)
        words = self.ocr().words(picture) if with_places and find_spec("rapidocr") else []
        return Example(str(index + 1), text, None, None, picture), words


def with_boxes(
    example: Example, words: Words, prediction: Prediction, previews: bool
) -> dict[str, Any]:
    """Return a prediction's reply, with its text and the boxes of its spans in the image."""
    from persuasion.data.images.boxes import as_data_url, boxes_of

    boxes = [box._asdict() for box in boxes_of(example.text, prediction.spans or (), words)]
    preview = {"preview": as_data_url(example.image)} if previews and example.image else {}
    return prediction.to_dict() | {"text": example.text, "boxes": boxes} | preview
