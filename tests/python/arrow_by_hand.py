"""Arrow's PyCapsule interface, built with ctypes, so that the tests need no Arrow library."""

import ctypes
import errno
import itertools
import struct
from ctypes import CFUNCTYPE, addressof, c_char_p, c_int, c_int64, c_void_p

Release = CFUNCTYPE(None, c_void_p)
Get = CFUNCTYPE(c_int, c_void_p, c_void_p)
GetError = CFUNCTYPE(c_void_p, c_void_p)
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi))

INTEGER_CODES = dict(zip("cCsSiIlL", "bBhHiIqQ"))  # from Arrow's to the struct module's
TAIL = [("children", c_void_p), ("dictionary", c_void_p), ("release", Release),
        ("private_data", c_void_p)]


class Schema(ctypes.Structure):
    _fields_ = [("format", c_char_p), ("name", c_char_p), ("metadata", c_char_p),
                ("flags", c_int64), ("n_children", c_int64), *TAIL]


class RawArray(ctypes.Structure):
    _fields_ = [("length", c_int64), ("null_count", c_int64), ("offset", c_int64),
                ("n_buffers", c_int64), ("n_children", c_int64), ("buffers", c_void_p), *TAIL]


class RawStream(ctypes.Structure):
    _fields_ = [("get_schema", Get), ("get_next", Get), ("get_last_error", GetError),
                ("release", Release), ("private_data", c_void_p)]


def data_buffers(format, rows):
    if format in INTEGER_CODES:
        return [struct.pack(f"{len(rows)}{INTEGER_CODES[format]}", *(row or 0 for row in rows))]
    if format.startswith("w:"):
        return [b"".join(row or bytes(int(format[2:])) for row in rows)]
    rows = [row or b"" for row in rows]
    if format in ("u", "z", "U", "Z"):
        offsets = [0, *itertools.accumulate(map(len, rows))]
        return [struct.pack(f"{len(offsets)}{'i' if format.islower() else 'q'}", *offsets),
                b"".join(rows)]
    if format in ("vu", "vz"):
        views, heaps = b"", [b"", b""]
        for number, row in enumerate(rows):
            if len(row) <= 12:
                views += struct.pack("i12s", len(row), row)
            else:
                views += struct.pack("i4sii", len(row), row, number % 2, len(heaps[number % 2]))
                heaps[number % 2] += row
        return [views, *heaps, struct.pack("2q", *map(len, heaps))]
    return [bytes(16 * len(rows))]


class Array:
    """The rows from `offset` on, where None is a null. `releases` counts the calls of release."""

    def __init__(self, format, rows, offset=0, dictionary=None, null_count=-1):
        validity = sum(1 << at for at, row in enumerate(rows) if row is not None)
        buffers = [] if format == "n" else [
            validity.to_bytes(len(rows) // 8 + 1, "little") if None in rows else b"",
            *data_buffers(format, rows)]
        self.buffers = (c_char_p * len(buffers))(*(each or None for each in buffers))
        self.dictionary, self.releases = dictionary, []
        self.schema = Schema(
            format.encode(), dictionary=dictionary and addressof(dictionary.schema),
            release=Release(lambda address: self.releases.append("schema")))
        self.raw = RawArray(
            len(rows) - offset, null_count, offset, len(buffers), 0, addressof(self.buffers),
            dictionary=dictionary and addressof(dictionary.raw),
            release=Release(lambda address: self.releases.append("array")))

    def __arrow_c_array__(self, requested_schema=None):
        return (new_capsule(addressof(self.schema), b"arrow_schema", None),
                new_capsule(addressof(self.raw), b"arrow_array", None))


class Stream:
    """Gives the arrays in turn, with the type of `model`. Then it ends, or fails with `error`."""

    def __init__(self, model, arrays, error=None):
        self.model, self.waiting = model, list(arrays)
        self.arrays, self.error = arrays, error and ctypes.create_string_buffer(error)
        self.raw = RawStream(Get(self.get_schema), Get(self.get_next),
                             GetError(lambda stream: addressof(self.error)),
                             Release(lambda address: None))

    def get_schema(self, stream, out):
        ctypes.memmove(out, addressof(self.model.schema), ctypes.sizeof(Schema))
        return 0

    def get_next(self, stream, out):
        if not self.waiting and self.error:
            return errno.EIO
        array = self.waiting.pop(0).raw if self.waiting else RawArray()
        ctypes.memmove(out, addressof(array), ctypes.sizeof(RawArray))
        return 0

    def __arrow_c_stream__(self, requested_schema=None):
        return new_capsule(addressof(self.raw), b"arrow_array_stream", None)
