import hashlib
from collections.abc import Sequence

from numpy.typing import ArrayLike, DTypeLike

from assay import _native
from assay._arrays import Array, Path, to_array, to_arrays, to_tensor, type_name


def read_tensor(path: Path) -> Array:
    """Reads npy, pb, or another file that holds one tensor and its type."""
    return to_array(_native.read_tensor(path))


def read_tensors(path: Path) -> dict[str, Array]:
    """Reads a golden folder and checks its hashes; or npz, safetensors or a vendor's dump."""
    return to_arrays(_native.read_tensors(path))


def write_tensor(path: Path, array: ArrayLike) -> None:
    """Writes *.npy, *.pb, or raw bytes to *.raw and *.bin."""
    _native.write_tensor(path, to_tensor(array))


def sha256(array: ArrayLike) -> str:
    """The hash of the elements, as a manifest has it."""
    return hashlib.sha256(to_tensor(array).bytes().data).hexdigest()


def random_input(dtype: DTypeLike, shape: Sequence[int], seed: int, name: str = "") -> Array:
    """What `assay run --random SEED` makes for the input `name`."""
    return to_array(_native.random_input(type_name(dtype), shape, seed, name))
