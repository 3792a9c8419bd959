"""Typed values with arrays as MessagePack, since a pickle could run code when it is read."""

from typing import Any

import msgspec
import numpy as np


def pack(value: Any) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_pack_array)


def unpack(packed: bytes, kind: Any) -> Any:
    return msgspec.msgpack.decode(packed, type=kind, dec_hook=_unpack_array)


def _pack_array(array: np.ndarray) -> tuple[str, tuple[int, ...], bytes]:
    return array.dtype.str, array.shape, array.tobytes()


def _unpack_array(_: type, packed: Any) -> np.ndarray:
    dtype, shape, data = packed
    return np.frombuffer(data, dtype).reshape(shape).copy()
