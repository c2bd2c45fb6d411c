"""A user's picture, of any common format, mode and size, as square RGB bytes."""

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


def read_image(path: Path, side: int) -> np.ndarray:
    try:
        with Image.open(path, formats=_FORMATS) as image:
            return square_pixels(image, side)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as a picture ({error})") from error


def square_pixels(image: Image.Image, side: int) -> np.ndarray:
    """Upright, on white, and stretched rather than cropped, so that nothing is cut off."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # converting these would clip them
        levels = np.asarray(image) / (1 if image.mode == "F" else 65535)
        if not 0 <= levels.min() <= levels.max() <= 1:
            raise ValueError("its levels are neither 16-bit nor from 0 to 1")
        image = Image.fromarray((levels * 255).round().astype(np.uint8))
    flat = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.array(flat.convert("RGB").resize((side, side), Image.Resampling.BOX))
