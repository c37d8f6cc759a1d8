"""The two files that lessons need from outside: pretrained weights and a photograph."""

import hashlib
import io
import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from . import folders
from .errors import SetupError, UsageError

if TYPE_CHECKING:
    from PIL.Image import Image

RESNET50 = "timm/resnet50.a1_in1k"
_WEIGHTS = "model.safetensors"
_MOST_PIXELS = 120_000_000


def stored_weights(model: str = RESNET50) -> Path | None:
    places = (root / "weights" / model / _WEIGHTS for root in folders.caches())
    return next((path for path in places if path.is_file() and _is_as_recorded(model, path)), None)


def weights_file(model: str = RESNET50) -> Path:
    """The path of a Hugging Face model's safetensors file, which is downloaded once."""
    if stored := stored_weights(model):
        return stored
    import huggingface_hub

    folder = folders.cache() / "weights" / model
    damaged = (folder / _WEIGHTS).exists()
    # The hub's progress bars and notices would land in a lesson's output.
    warnings.filterwarnings("ignore", "IProgress not found")
    huggingface_hub.logging.set_verbosity_error()
    huggingface_hub.utils.disable_progress_bars()
    try:
        huggingface_hub.hf_hub_download(model, _WEIGHTS, local_dir=folder, force_download=damaged)
    except Exception as error:  # its HTTP library, and so its errors, vary by release
        if isinstance(error, OSError) and error.errno in folders.NO_ROOM:
            raise folders.unusable_cache(error) from None
        raise SetupError(
            ("The stored weights are damaged: their SHA-256 is wrong. " if damaged else "")
            + f"Cannot download the weights of {model} ({type(error).__name__}). Connect to the "
            f"network and try again, or fetch {_WEIGHTS} from https://huggingface.co/{model} "
            f"on another machine and put it in {folder}."
        ) from error
    if not _is_as_recorded(model, folder / _WEIGHTS):
        raise SetupError(
            f"The downloaded weights of {model} are not the ones that the lessons were written "
            "for: their SHA-256 differs. Try again, or update the course."
        )
    return folder / _WEIGHTS


def recorded_hashes() -> dict[str, str]:
    """The SHA-256 of each model that a lesson uses."""
    lines = (folders.notebooks() / "weights.sha256").read_text().splitlines()
    return {name.removesuffix(f"/{_WEIGHTS}"): digest for digest, name in map(str.split, lines)}


def _is_as_recorded(model: str, file: Path) -> bool:
    recorded = recorded_hashes().get(model)
    return not recorded or hashlib.sha256(file.read_bytes()).hexdigest() == recorded


def open_photo(path: str | os.PathLike[str] | None = None) -> "Image":
    """A photograph as a viewer shows it: upright, 8-bit sRGB, and on white where transparent.

    With no path, it is matplotlib's sample, a public-domain portrait of Grace Hopper.
    """
    from matplotlib import cbook
    from PIL import Image, ImageOps

    file = Path(path or str(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)))
    try:
        with Image.open(file.expanduser()) as stored:
            if stored.width * stored.height > _MOST_PIXELS:
                raise Image.DecompressionBombError
            return _as_srgb(ImageOps.exif_transpose(stored))
    except FileNotFoundError:
        raise UsageError(
            f"There is no file {file}. The notebook's folder is {Path.cwd()}."
        ) from None
    except Image.DecompressionBombError:
        raise UsageError(f"{file} has over 120 million pixels. Save a smaller copy.") from None
    except Image.UnidentifiedImageError:
        raise UsageError(
            f"{file} is not an image that Pillow reads. If it is HEIC or raw, export it as JPEG."
        ) from None
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error}.") from None


def _as_srgb(photo: "Image") -> "Image":
    from PIL import Image, ImageCms

    profile = photo.info.get("icc_profile")
    if photo.mode.startswith("I"):  # 16-bit grey, which convert() would clip
        photo = photo.convert("I").point(lambda level: level / 257 + 0.5).convert("L")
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
