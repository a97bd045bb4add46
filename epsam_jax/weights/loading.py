"""Finding a model by name or path, and telling its format from its first bytes."""

import os
from pathlib import Path

import safetensors

from epsam_jax.errors import InputError, import_extra
from epsam_jax.files import PathLike
from epsam_jax.model.model import Model
from epsam_jax.weights.importers import from_state_dict, is_needed
from epsam_jax.weights.model_file import METADATA_KEY, Tensors, from_model_file

DEFAULT_MODEL = "pyramid"
"""The shipped model that the name `default` stands for."""

_FILES = {name: Path(__file__).with_name(f"{name}.safetensors") for name in ("fast", "multilevel", "pyramid")}
SHIPPED = {"default": _FILES[DEFAULT_MODEL]} | _FILES
HUB_MODELS = ("timm/vgg16.tv_in1k", "timm/vgg19.tv_in1k")
_SAFE_TORCH = "2.10"  # Before it, weights_only=True is unsafe (GHSA-63cw-57p8-fm3p).
_TORCH_MAGIC = (b"PK\x03\x04", b"\x80\x02")  # A zip archive, or the older bare pickle.


def read_safetensors(path: Path) -> tuple[dict[str, str], Tensors]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            names = filter(is_needed, file.keys())
            return file.metadata() or {}, {name: file.get_tensor(name) for name in names}
    except (safetensors.SafetensorError, TypeError) as error:
        raise InputError(f"it is damaged or not a model file ({error})") from error


def _read_torch(path: Path) -> Tensors:
    torch = import_extra("torch", "torch", "a PyTorch file")
    if torch.__version__ < _SAFE_TORCH:  # It compares as a version, not as text.
        raise InputError(f"reading it safely needs torch {_SAFE_TORCH} or later, not {torch.__version__}")
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # The unpickler raises nearly anything on a damaged file.
        if "not in the zipfile format" in str(error):
            raise InputError(
                f"it has PyTorch's old format, which torch {torch.__version__} cannot read safely; "
                "if you trust it, write it again with torch.save"
            ) from error
        raise InputError("it is damaged, or holds objects other than tensors, which are never loaded") from error
    state = saved.get("model", saved.get("state_dict", saved)) if isinstance(saved, dict) else None
    if not isinstance(state, dict):
        raise InputError("it holds no state dict")
    tensors = {str(name): value for name, value in state.items() if isinstance(value, torch.Tensor)}
    return {name: value.detach().float().numpy() for name, value in tensors.items() if is_needed(name)}


def download(repository: str) -> Path:
    """Fetch a repository's weights from Hugging Face, once."""
    import huggingface_hub

    try:
        return Path(huggingface_hub.hf_hub_download(repository, "model.safetensors"))
    except Exception as error:  # Its HTTP and storage libraries each raise errors of their own.
        raise InputError(
            f"cannot download {repository} from huggingface.co; give the path of a copy instead"
        ) from error


def load_model(source: PathLike = "default", *, deep: bool = False) -> Model:
    """Load a shipped model by name, one of `HUB_MODELS`, or a file. No format can run code.

    A file is ours, torchvision's VGG-16 or VGG-19 (.pth or timm's safetensors), or the authors' checkpoint.
    `deep` reads such a VGG up to relu5_1, as a loss network.
    """
    name = os.fspath(source)
    path = download(name) if name in HUB_MODELS else SHIPPED.get(name, Path(name))
    try:
        with path.open("rb") as file:
            start = file.read(9)
        if start.startswith(_TORCH_MAGIC) and start[8:] != b"{":
            return from_state_dict(_read_torch(path), deep)
        metadata, tensors = read_safetensors(path)
        if METADATA_KEY in metadata:
            return from_model_file(metadata[METADATA_KEY], tensors, known_to_fit=name in SHIPPED)
        return from_state_dict(tensors, deep)
    except FileNotFoundError:
        raise InputError(f"model {name}: no such file, and not a shipped model ({', '.join(SHIPPED)})") from None
    except (OSError, InputError) as error:
        raise InputError(f"model {name}: {getattr(error, 'strerror', None) or error}") from error
