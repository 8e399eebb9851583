"""Makes an image smaller. Needs the `images` extra."""

import io
from base64 import b64decode, b64encode

from infold.wire.attachments import Image

_JPEG_QUALITY = 90


def shrunk(image: Image, width: int, height: int) -> Image | None:
    """It keeps its shape, and fits the size either way up. None if it fits already, moves, or cannot be read."""
    from PIL import Image as Pillow
    from PIL import ImageOps

    longer, shorter = max(width, height), min(width, height)
    try:
        with Pillow.open(io.BytesIO(b64decode(image.base64))) as opened:
            if getattr(opened, "is_animated", False) or (max(opened.size) <= longer and min(opened.size) <= shorter):
                return None
            is_photo = opened.format == "JPEG"
            picture = ImageOps.exif_transpose(opened).convert("RGBA" if opened.has_transparency_data else "RGB")
    except (OSError, ValueError, Pillow.DecompressionBombError):
        return None
    picture.thumbnail(
        (longer, shorter) if picture.width >= picture.height else (shorter, longer), Pillow.Resampling.LANCZOS
    )
    saved = io.BytesIO()
    picture.save(saved, "JPEG" if is_photo else "PNG", quality=_JPEG_QUALITY)
    return Image("image/jpeg" if is_photo else "image/png", b64encode(saved.getvalue()).decode())
