#!/usr/bin/env python3
"""siftkv from Python, with nothing but ctypes. As a script, it counts words across runs:

    binding.py STORE WORD...

The loader must be able to find libsiftkv.so.1: install it, or set LD_LIBRARY_PATH.
"""

import contextlib
import ctypes
import os
import sys
from collections.abc import Sequence
from ctypes import POINTER, c_bool, c_char_p, c_size_t, c_void_p

NOT_FOUND = 1
EXISTS = 2


class Slice(ctypes.Structure):
    _fields_ = [("data", c_char_p), ("size", c_size_t)]


class Buffer(ctypes.Structure):
    _fields_ = [("data", c_void_p), ("size", c_size_t), ("capacity", c_size_t)]


class StoreError(Exception):
    """A call returned a negative status."""


library = ctypes.CDLL("libsiftkv.so.1")
library.siftkv_last_error.restype = c_char_p
library.siftkv_buffer_free.argtypes = [POINTER(Buffer)]
library.siftkv_buffer_free.restype = None
library.siftkv_open.argtypes = [c_char_p, c_void_p, POINTER(c_void_p)]
library.siftkv_close.argtypes = [c_void_p]
library.siftkv_get.argtypes = [c_void_p, Slice, POINTER(Buffer)]
library.siftkv_put.argtypes = [c_void_p, Slice, Slice]
library.siftkv_put_if_absent.argtypes = [c_void_p, Slice, Slice]
library.siftkv_has_many.argtypes = [c_void_p, POINTER(Slice), c_size_t, POINTER(c_bool)]


def checked(status: int) -> int:
    if status < 0:
        raise StoreError(os.fsdecode(library.siftkv_last_error()))
    return status


def slice_of(data: bytes) -> Slice:
    return Slice(data, len(data))


class Store:
    def __init__(self, path: str) -> None:
        self._db = c_void_p()
        checked(library.siftkv_open(os.fsencode(path), None, self._db))

    def close(self) -> None:
        db, self._db = self._db, c_void_p()
        checked(library.siftkv_close(db))

    def get(self, key: bytes) -> bytes | None:
        value = Buffer()
        try:
            if checked(library.siftkv_get(self._db, slice_of(key), value)) == NOT_FOUND:
                return None
            return ctypes.string_at(value.data, value.size)
        finally:
            library.siftkv_buffer_free(value)

    def put(self, key: bytes, value: bytes) -> None:
        checked(library.siftkv_put(self._db, slice_of(key), slice_of(value)))

    def put_if_absent(self, key: bytes, value: bytes) -> bool:
        status = library.siftkv_put_if_absent(self._db, slice_of(key), slice_of(value))
        return checked(status) != EXISTS

    def has_many(self, keys: Sequence[bytes]) -> list[bool]:
        slices = (Slice * len(keys))(*map(slice_of, keys))
        found = (c_bool * len(keys))()
        checked(library.siftkv_has_many(self._db, slices, len(keys), found))
        return list(found)


def main(path: str, words: Sequence[str]) -> None:
    keys = [os.fsencode(word) for word in words]
    with contextlib.closing(Store(path)) as store:
        print(f"{sum(store.has_many(keys))} of {len(keys)} seen in earlier runs")
        for word, key in zip(words, keys):
            count = 1
            if not store.put_if_absent(key, b"1"):
                count += int(store.get(key) or b"0")
                store.put(key, b"%d" % count)
            print(word, count)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit("usage: binding.py STORE WORD...")
    try:
        main(sys.argv[1], sys.argv[2:])
    except StoreError as error:
        sys.exit(f"binding.py: {error}")
