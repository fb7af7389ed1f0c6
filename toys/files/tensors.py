"""Named arrays from a safetensors file or from PyTorch's own, as NumPy arrays."""

from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  # teaches NumPy the bfloat16 that safetensors asks it for
import numpy as np

from toys.errors import InputError


def read_tensors(path: Path) -> dict[str, Any]:
    """The dictionary in a file, with arrays for its tensors. No code in the file is run."""
    with path.open("rb") as file:
        if path.suffix.lower() == ".safetensors":
            return _from_safetensors(path)
        try:
            import torch
        except ImportError:
            raise InputError("PyTorch is missing. Install toyworlds[pretrained]") from None
        if torch.__version__ < "2.6":  # whose `weights_only` could be made to run code
            raise InputError(f"PyTorch 2.6 or newer is needed, not {torch.__version__}")
        try:
            content = torch.load(file, map_location="cpu", weights_only=True)
        except Exception:  # a damaged file can raise nearly anything
            content = None
    if not isinstance(content, dict):
        raise InputError(
            "it is not a state dictionary of tensors alone, from torch.save or in .safetensors"
        )

    def converted(value: Any) -> Any:
        if not torch.is_tensor(value):
            return value
        return (value.float() if value.dtype == torch.bfloat16 else value).detach().numpy()

    return {str(name): converted(value) for name, value in content.items()}


def _from_safetensors(path: Path) -> dict[str, np.ndarray]:
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    try:
        return load_file(path)
    except (SafetensorError, TypeError, AttributeError) as error:  # the last two: NumPy's types
        raise InputError(f"it is not a safetensors file that NumPy can read ({error})") from None
