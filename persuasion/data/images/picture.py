"""This module opens an image file, as people really save one, as plain upright RGB."""

import hashlib
import io
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from persuasion.base.errors import BAD_PICTURE, UserError, first_few
from persuasion.base.files import sha256_of

FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")  # by content, whatever the name
MOST_PIXELS = 64_000_000
MOST_FRAMES = 60
LIGHT, DARK = 200, 80


@dataclass(frozen=True)
class Picture:
    """A picture is an image file or its bytes, and is decoded only when it is opened."""

    name: str  # for messages
    source: Path | bytes

    @classmethod
    def at(cls, path: Path) -> "Picture":
        return cls(str(path), path)

    @cached_property
    def digest(self) -> str:
        if isinstance(self.source, bytes):
            return hashlib.sha256(self.source).hexdigest()
        return sha256_of(self.source)

    def open(self, longest_side: int | None = 2000) -> Image.Image:
        """Return it as upright RGB, shrunk to that side. An animation gives its fullest frame."""
        source = io.BytesIO(self.source) if isinstance(self.source, bytes) else self.source
        try:
            with warnings.catch_warnings(action="ignore"), Image.open(source, "r", FORMATS) as file:
                if (pixels := file.width * file.height) > MOST_PIXELS:
                    raise Image.DecompressionBombError
                may_move = file.format in ("GIF", "WEBP", "PNG")  # a first frame is often blank
                count = min(MOST_FRAMES, MOST_PIXELS // pixels) if may_move else 1
                frames = map(_as_upright_rgb, islice(ImageSequence.Iterator(file), count))
                image = max(frames, key=Image.Image.entropy)
        except Image.DecompressionBombError:
            fault = f"has over {MOST_PIXELS:,} pixels. Make it smaller"
        except (FileNotFoundError, PermissionError):
            raise
        except Exception:  # each decoder has errors of its own
            fault = "is damaged, or of a kind that is not read, such as HEIC. Replace or remove it"
        else:
            if longest_side:
                image.thumbnail((longest_side, longest_side))
            return image
        raise UserError(f"{self.name}: {BAD_PICTURE} {fault}.")


def check_all(pictures: Iterable[Picture]) -> None:
    """Raise one error that names all the pictures which cannot be opened."""
    faults = {}
    for picture in pictures:
        try:
            picture.open()
        except UserError as error:
            faults[picture.name] = error
    if faults:
        first_name, *other_names = faults
        remark = f" Nor can these be read: {first_few(other_names, 20)}." if other_names else ""
        raise UserError(f"{faults[first_name]}{remark}")


def _as_upright_rgb(frame: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(frame)
    if image.mode.startswith("I") and np.asarray(image).max() > 255:  # `convert` clips 16 bits
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if not image.has_transparency_data:
        return image.convert("RGB")
    image = image.convert("RGBA")
    counts = image.convert("L").histogram(image.getchannel("A").point(lambda alpha: alpha > 127))
    light, dark = (sum(part) > sum(counts) / 50 for part in (counts[LIGHT:], counts[:DARK]))
    ground = "grey" if light and dark else "black" if light else "white"  # so that letters show
    return Image.alpha_composite(Image.new("RGBA", image.size, ground), image).convert("RGB")
