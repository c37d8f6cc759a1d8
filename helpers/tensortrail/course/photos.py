"""open_photo(): an image file as a viewer shows it."""

import io
import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import UsageError

if TYPE_CHECKING:
    from PIL.Image import Image

_MOST_PIXELS = 120_000_000
_EXIF_POINTERS = (34665, 34853, 40965)  # to the camera's, GPS and interoperability tags


def open_photo(path: str | os.PathLike[str] | None = None) -> "Image":
    """A photograph as a viewer shows it: upright, 8-bit sRGB, and on white where transparent.

    With no path, it is matplotlib's sample, a public-domain portrait of Grace Hopper.
    """
    from matplotlib import cbook
    from PIL import Image

    file = Path(path or str(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)))
    try:
        # Given a path, Pillow maps the file, and a truncated one gets an obscure error.
        with file.expanduser().open("rb") as stream, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="PIL")  # about metadata that it skips
            stored = Image.open(stream)
            if stored.width * stored.height > _MOST_PIXELS:
                raise Image.DecompressionBombError
            if stored.format == "TIFF":  # load() would follow these, and fail on a damaged one
                for pointer in _EXIF_POINTERS:
                    stored.getexif().pop(pointer, None)
            stored.load()
            return _upright(_as_srgb(stored, file), _orientation(stored))
    except UsageError:
        raise
    except FileNotFoundError:
        raise UsageError(
            f"There is no file {file}. The notebook's folder is {Path.cwd()}."
        ) from None
    except Image.DecompressionBombError:
        raise UsageError(f"{file} has over 120 million pixels. Save a smaller copy.") from None
    except Image.UnidentifiedImageError:
        raise UsageError(
            f"{file} is truncated, damaged, or not an image that Pillow reads. "
            "If it is HEIC, raw or a TIFF of floats, export it as JPEG."
        ) from None
    except Exception as error:  # Pillow's decoders raise nearly every type for a damaged file
        if isinstance(error, OSError) and error.filename:
            raise UsageError(f"Cannot read {file}: {error.strerror}.") from None
        raise UsageError(
            f"Cannot read {file}, which may be truncated or damaged ({error}). "
            "Copy or export it again."
        ) from error


def _orientation(photo: "Image") -> Any:
    from PIL.ExifTags import Base

    try:
        return photo.getexif().get(Base.Orientation)
    except Exception:  # damaged EXIF, which viewers too ignore
        return None


def _upright(photo: "Image", orientation: Any) -> "Image":
    """Pillow's exif_transpose also writes the other tags again, and fails on a damaged one."""
    from PIL.Image import Transpose

    turn = {
        2: Transpose.FLIP_LEFT_RIGHT,
        3: Transpose.ROTATE_180,
        4: Transpose.FLIP_TOP_BOTTOM,
        5: Transpose.TRANSPOSE,
        6: Transpose.ROTATE_270,
        7: Transpose.TRANSVERSE,
        8: Transpose.ROTATE_90,
    }.get(orientation)
    return photo if turn is None else photo.transpose(turn)


def _as_srgb(photo: "Image", file: Path) -> "Image":
    from PIL import Image, ImageCms

    profile = photo.info.get("icc_profile")
    if photo.mode.startswith(("I", "F")):  # convert() would clip these levels, not scale them
        photo = _as_8_bit_grey(photo, file)
    opacity = photo.convert("RGBA").getchannel("A")
    colours = photo if photo.mode in ("L", "CMYK") else photo.convert("RGBA").convert("RGB")
    if profile:
        try:
            srgb = ImageCms.createProfile("sRGB")
            managed = ImageCms.profileToProfile(
                colours, io.BytesIO(profile), srgb, outputMode="RGB"
            )
            colours = managed or colours
        except ImageCms.PyCMSError:
            pass  # viewers too ignore a profile that does not fit its image
    return Image.composite(colours.convert("RGB"), Image.new("RGB", photo.size, "white"), opacity)


def _as_8_bit_grey(photo: "Image", file: Path) -> "Image":
    import numpy
    from PIL import Image
    from PIL.ExifTags import Base

    tiff = getattr(photo, "tag_v2", {})
    is_unsigned = photo.format in ("PNG", "PPM", "TIFF") or photo.mode.startswith("I;16")
    bits, kind = tiff.get(Base.BitsPerSample, [16])[0], tiff.get(Base.SampleFormat, [1])[0]
    if photo.mode == "F" or not is_unsigned or kind != 1 or bits > 16:
        raise UsageError(
            f"{file} has float, signed or 32-bit levels, and does not say which are black and "
            "white. Scale them to 0 to 255, and save it with 8 bits."
        )
    levels = numpy.asarray(photo)
    grey = levels * (255 / (2**bits - 1))
    if tiff.get(Base.PhotometricInterpretation) == 0:  # zero is white
        grey = 255 - grey
    grey[levels == photo.info.get("transparency")] = 255
    return Image.fromarray(grey.round().astype("uint8"))
