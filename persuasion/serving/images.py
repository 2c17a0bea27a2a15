"""Images that clients send are read one at a time, beside the model, and are never stored."""

import asyncio
import base64
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from typing import Any, NamedTuple

from persuasion.base.errors import UserError
from persuasion.data.examples import Example
from persuasion.inference.prediction import Prediction
from persuasion.serving.queue import Full

MOST_IMAGES = 32  # in a request, and waiting

UNREAD = (
    "This picture has writing that could not be read. Another alphabet, such as Cyrillic or "
    "Arabic, needs its own recogniser. Whoever runs the server gets one by adding --ocr-script "
    "with one of {scripts}. Until then, type the words."
)


class Pictured(NamedTuple):
    """A pictured example comes with its words' places, and any doubt about how it was read."""

    example: Example
    words: list[tuple[str, Any]]
    advice: str | None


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
        self, images: Sequence[str], texts: Sequence[str] | None, with_places: bool, checks: bool
    ) -> list[Pictured]:
        """Read the images. With `checks`, even one that gave words is searched for unread ones."""
        if self.waiting + len(images) > MOST_IMAGES:
            raise Full
        self.waiting += len(images)
        try:
            examples = []
            for index, image in enumerate(images):
                text = texts[index] if texts else ""
                future = self._thread.submit(self._decode, index, image, text, with_places, checks)
                examples.append(await asyncio.wrap_future(future))
            return examples
        finally:
            self.waiting -= len(images)

    def _decode(
        self, index: int, encoded: str, text: str, with_places: bool, checks: bool
    ) -> Pictured:
        from persuasion.data.images.picture import Picture

        content = "".join(encoded.rpartition(";base64,")[2].split())  # browsers make data: URLs
        try:
            picture = Picture(f"images.{index}", base64.b64decode(content, validate=True))
        except ValueError:
            message = f"images.{index}: send the file's content in base64, not a name."
            raise UserError(message) from None
        picture.open()
        advice = None
        if not text.strip():
            text = self.ocr().text(picture)
            advice = self._advice(picture, text, checks)
        words = self.ocr().words(picture) if with_places and find_spec("rapidocr") else []
        return Pictured(Example(str(index + 1), text, None, None, picture), words, advice)

    def _advice(self, picture: Any, text: str, checks: bool) -> str | None:
        from persuasion.data.images.recognising import FETCHED_SCRIPTS

        if (checks or not text) and self.ocr().has_unread_writing(picture):
            return UNREAD.format(scripts=", ".join(FETCHED_SCRIPTS))
        fixes = " ".join(self.ocr().lacks_letters_for(text))
        return fixes.replace("`ocr_script`", "the server's --ocr-script") or None


def with_boxes(pictured: Pictured, prediction: Prediction, previews: bool) -> dict[str, Any]:
    """Return a prediction's reply, with its text and the boxes of its spans in the image."""
    from persuasion.data.images.boxes import as_data_url, boxes_of

    example, words, advice = pictured
    boxes = [box._asdict() for box in boxes_of(example.text, prediction.spans or (), words)]
    preview = {"preview": as_data_url(example.image)} if previews and example.image else {}
    return prediction.to_dict() | {"text": example.text, "boxes": boxes, "advice": advice} | preview
