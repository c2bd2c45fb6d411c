"""A user's picture, of any common format, mode and size, as square RGB bytes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from repro.errors import InputError

SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".avif"),
    *(".ppm", ".pgm", ".pbm"),
)
# Named, since Pillow would hand some other formats to outside programs.
_FORMATS = "PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "AVIF", "PPM"
_NARROWEST = 1 / 16  # a deep file that spans less more likely holds 8 or 12 bits than a dull scene
_FAINTEST_CONTRAST = 8  # levels of 255


def read_image(path: Path, side: int) -> np.ndarray:
    with opened(path) as image:
        return square_pixels(image, side)


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=_FORMATS) as image:
            yield image
    except Exception as error:  # each of Pillow's decoders has its own
        raise InputError(f"{path} cannot be read as a picture ({error})") from error


def square_pixels(image: Image.Image, side: int) -> np.ndarray:
    """Stretched rather than cropped, so that nothing is cut off."""
    return np.array(upright(image).resize((side, side), Image.Resampling.BOX))


def upright(image: Image.Image) -> Image.Image:
    """As RGB, on white."""
    # Pillow keeps only the upper half of 16-bit colours.
    was_deep = any(";16" in str(tile[3]) for tile in getattr(image, "tile", []))
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # converting these would clip them
        levels = np.asarray(image) / (1 if image.mode == "F" else 65535)
        if not 0 <= levels.min() <= levels.max() <= 1:
            raise ValueError("its levels are neither 16-bit nor from 0 to 1")
        is_narrow = 0 < np.ptp(levels) < _NARROWEST
        image = Image.fromarray((levels * 255).round().astype(np.uint8))
    else:
        is_narrow = was_deep and np.max(image.convert("RGB").getextrema()) < 256 * _NARROWEST
    if is_narrow:
        raise ValueError("it uses under a sixteenth of its levels; rescale it, or save 8 bits")
    layer = image.convert("RGBA")
    flat = Image.alpha_composite(Image.new("RGBA", image.size, "white"), layer).convert("RGB")
    if image.has_transparency_data and _contrast(flat) < _FAINTEST_CONTRAST <= _contrast(layer):
        raise ValueError("it is blank when laid on white; give it a background")
    return flat


def _contrast(image: Image.Image) -> int:
    return int(np.ptp(image.getextrema(), axis=1).max())
