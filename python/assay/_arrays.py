"""Between any framework's arrays and native tensors. Only an array that is not plain is copied."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from assay import _native

Array = NDArray[Any]
# An array; or a list of them for a sequence, or None for an empty optional. Only the model tells.
Value = Any
Path = str | os.PathLike[str]

_PLAIN_TYPES = "bool float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64"
DTYPES: dict[str, np.dtype[Any]] = {name: np.dtype(name) for name in _PLAIN_TYPES.split()}
_ML_TYPES = (
    "bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu "
    "float6_e2m3fn float6_e3m2fn float4_e2m1fn int4 uint4 int2 uint2"
)
DTYPES |= {name: np.dtype(getattr(ml_dtypes, name)) for name in _ML_TYPES.split()}
_NAMES = {dtype: name for name, dtype in DTYPES.items()}
ARRAYS = _native.Arrays(np.ndarray, DTYPES)
to_value = ARRAYS.value_of


def type_name(dtype: DTypeLike) -> str:
    name = np.dtype(dtype).name
    if name not in DTYPES:
        raise _native.Error(f"the type {name} is not supported; use one of {', '.join(DTYPES)}")
    return name


def _from_dlpack(value: Any) -> _native.Tensor | None:
    """None if DLPack cannot bring it to the CPU, and the tensor's own `__array__` has to."""
    if hasattr(value, "resolve_neg"):  # PyTorch exports neither gradients nor a pending negation.
        value = value.detach().resolve_neg().cpu()
    try:
        return _native.Tensor.from_dlpack(value)
    except (TypeError, _native.Error) as error:
        if hasattr(value, "__array__"):
            return None
        reason = error if isinstance(error, _native.Error) else "it exports no tensor"
        raise _native.Error(f"cannot read a {type(value).__name__} by DLPack: {reason}") from None


def to_tensor(value: ArrayLike | None) -> _native.Tensor:
    if value is None:
        return _native.Tensor()
    # NumPy takes as long to name and check a type as a small model takes for a node.
    if type(value) is np.ndarray and (name := _NAMES.get(value.dtype)) and value.flags.carray:
        return _native.Tensor.borrow(name, value)
    is_foreign = hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray)
    if is_foreign and (tensor := _from_dlpack(value)) is not None:
        return tensor
    array = np.asarray(value)
    name = type_name(array.dtype)
    array = np.require(array, DTYPES[name], ["C", "A"])
    return _native.Tensor.borrow(name, array)


def to_array(tensor: _native.Tensor) -> Array:
    array: Array = to_value(tensor)
    return array


def to_sequence(arrays: Iterable[ArrayLike], dtype: str | None = None) -> _native.Tensor:
    """`dtype` is that of a sequence without items."""
    items = [to_tensor(array) for array in arrays]
    return _native.Tensor.sequence(items[0].type if items else dtype or "float32", items)


def to_tensors(arrays: Mapping[str, ArrayLike]) -> dict[str, _native.Tensor]:
    return {name: to_tensor(array) for name, array in arrays.items()}


def to_arrays(tensors: Mapping[str, _native.Tensor]) -> dict[str, Array]:
    return {name: to_array(tensor) for name, tensor in tensors.items()}
