"""From NumPy, pandas and Arrow to the capsules that native/column.c reads.

NumPy is imported only when a column is given, and pandas and Arrow never.
"""

import operator
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ._errors import InvalidError
from ._native import to_bytes

if TYPE_CHECKING:
    import numpy
    from numpy.typing import NDArray

    Mask = NDArray[numpy.bool_]

Capsules = tuple[object, ...]

WANTED = "a column must hold text, bytes or integers"


def mask_of(column: object, sift: Callable[..., bytearray], *arguments: int) -> "Mask":
    import numpy  # first, so that nothing is added if it is missing
    return numpy.frombuffer(sift(capsules_of(column), key_of, *arguments), dtype=numpy.bool_)


def capsules_of(column: Any) -> Capsules:
    import numpy
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(column, (pandas.Series, pandas.Index,
                                      pandas.api.extensions.ExtensionArray)):
        column = unwrap(column, pandas)
    if isinstance(column, numpy.ndarray):
        return (plain_array(column).__array_struct__,)
    if str(getattr(column, "dtype", None)) == "Object":  # Polars exports their addresses as bytes
        raise TypeError(f"{WANTED}, not Polars' Object; .to_numpy() gives the objects themselves")
    if hasattr(type(column), "__arrow_c_array__"):
        schema, array = column.__arrow_c_array__()
        return schema, array
    if hasattr(type(column), "__arrow_c_stream__"):
        return (column.__arrow_c_stream__(),)
    raise TypeError("a column must be a NumPy array, a pandas Series or an Arrow array, not "
                    f"{type(column)}; has_many and add_many take any iterable of keys")


def unwrap(column: Any, pandas: Any) -> object:
    """The NumPy or Arrow array inside. pandas' own export would need pyarrow, and might copy."""
    import numpy
    if isinstance(column.dtype, numpy.dtype):
        return column.to_numpy()
    array = getattr(column, "array", column)
    if isinstance(array, getattr(pandas.arrays, "ArrowExtensionArray", ())):
        if hasattr(chunks := array.__arrow_array__(), "__arrow_c_stream__"):
            return chunks
    refuse_nulls(array.isna())  # or they would turn integers into floats
    return numpy.asarray(array, dtype=getattr(array.dtype, "numpy_dtype", None))


def refuse_nulls(is_null: Any) -> None:
    if is_null.any():
        raise TypeError(f"row {is_null.argmax()} is null; drop or fill the nulls first")


def plain_array(array: Any) -> Any:
    """An array of one dimension that holds integers, U, V or objects."""
    import numpy
    dtype = array.dtype
    if array.ndim != 1:
        raise TypeError(f"a column has one dimension, and this array's shape is {array.shape}; "
                        "rows of 16 bytes become one with .copy().view('V16').ravel()")
    if len(array) == 0:  # often of floats, for want of anything to tell its type by
        return numpy.empty(0, numpy.uint64)
    if isinstance(array, numpy.ma.MaskedArray):
        refuse_nulls(array.mask != numpy.zeros((), array.mask.dtype))  # a record's has its fields
    if dtype.kind == "S":
        raise TypeError(
            f"NumPy's {dtype.str[1:]} is ambiguous, since a final NUL is padding in text but part "
            f"of a digest; use numpy.asarray(column).view('V{dtype.itemsize}') for digests, and "
            "for text .astype(object) or, if it is ASCII, .astype('U')")
    if dtype.kind == "T":  # NumPy 2's StringDType, whose memory is private
        return array.astype(object)
    if dtype.kind not in "iuUVO":
        hint = "; a null makes floats of pandas' integers" if dtype.kind == "f" else ""
        raise TypeError(f"{WANTED}, not {dtype}{hint}")
    if dtype.kind == "V":
        check_record(dtype)
    return array


def check_record(dtype: Any) -> None:
    """Equal records must have equal bytes."""
    if dtype.hasobject:
        raise TypeError(f"{WANTED}, but {dtype} holds pointers to objects; "
                        "join its fields into one str or bytes")
    if filled_size(dtype) != dtype.itemsize:
        raise TypeError(f"{dtype} has padding, which may hold anything; "
                        "numpy.lib.recfunctions.repack_fields(array, recurse=True) removes it")


def filled_size(dtype: Any) -> int:
    if dtype.subdtype and dtype.itemsize:
        return int(filled_size(dtype.base) * dtype.itemsize // dtype.base.itemsize)
    if dtype.names is None:
        return int(dtype.itemsize)
    return sum(filled_size(dtype[name]) for name in dtype.names)


def key_of(element: Any, row: int) -> bytes:
    """The key of a row in an array of objects. The extension reads plain str and bytes itself."""
    import numpy
    if isinstance(element, (int, numpy.integer)) and not isinstance(element,
                                                                    (bool, numpy.timedelta64)):
        number = operator.index(element)
        if not -2**63 <= number < 2**64:
            raise InvalidError(f"row {row} is an integer that does not fit in 64 bits")
        return (number % 2**64).to_bytes(8, "little")
    if not isinstance(element, (str, bytes, bytearray, memoryview, numpy.void)):
        raise TypeError(f"{WANTED}, but row {row} is {element!r:.40}, of {type(element)}")
    try:
        if isinstance(element, numpy.void):
            check_record(element.dtype)
        return to_bytes(element)
    except UnicodeEncodeError as error:
        raise InvalidError(f"row {row} is text that has no UTF-8") from error
    except TypeError as error:
        raise TypeError(f"row {row}: {error}") from None
