"""Pictures that the tests draw, and a tiny image encoder to see them."""

from pathlib import Path

from helpers import write_rows
from PIL import Image, ImageDraw, ImageFont

COLOURS = {"red": "Smears", "blue": "Doubt"}


def drawn(*lines, mode="RGB", ground="white", ink="black", size=(640, 240)):
    """A line is a text, or a text with its place."""
    image = Image.new(mode, size, ground)
    for number, line in enumerate(lines):
        text, place = (line, (30, 30 + 70 * number)) if isinstance(line, str) else line
        ImageDraw.Draw(image).text(place, text, ink, ImageFont.load_default(44))
    return image


def coloured_table(name, count, start=0):
    """Every text has the same tokens, and only the picture's colour tells the label."""
    Path("img").mkdir(exist_ok=True)
    rows = []
    for number in range(start, start + count):
        colour = list(COLOURS)[number % 2]
        image = Image.new("RGB", (32, 32), colour)
        image.putpixel((number % 32, number // 32), (0, 255, 0))
        image.save(path := f"img/{number}.png")
        rows.append({"text": f"look at x{number}", "image": path, "labels": [COLOURS[colour]]})
    return write_rows(name, rows)


def make_tiny_siglip(folder):
    import torch
    from transformers import SiglipVisionConfig, SiglipVisionModel

    shape = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
    torch.manual_seed(0)
    config = SiglipVisionConfig(num_hidden_layers=1, image_size=16, patch_size=8, **shape)
    SiglipVisionModel(config).save_pretrained(folder)
