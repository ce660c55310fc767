"""Names for the types of arguments."""

import os
from array import array
from collections.abc import Callable
from datetime import datetime, timedelta
from mmap import mmap
from typing import Any, Union

Data = Union[str, bytes, bytearray, memoryview, mmap, "array[Any]"]
Path = Union[str, bytes, "os.PathLike[str]", "os.PathLike[bytes]"]
Duration = Union[float, timedelta]  # seconds
Time = Union[float, datetime]  # as time.time() counts
Progress = Callable[[int, int], object]  # is given the work done, and the total
