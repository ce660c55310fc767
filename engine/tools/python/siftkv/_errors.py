"""An exception for each of the library's failures."""

from collections import defaultdict
from collections.abc import Sequence

from ._reports import Finding


class Error(Exception):
    """The base of every failure. Its message names the file and the cause."""


class InvalidError(Error, ValueError):
    """The call makes no sense. Nothing changed."""


class TooBigError(Error, ValueError):
    """A key, value or batch is past its limit. Nothing changed."""


class ClosedError(Error, ValueError):
    """The store, snapshot or scan has been closed."""


class LockedError(Error):
    """The store already has a writer, and they do not both share it."""


class ReadOnlyError(Error):
    """The store was opened with read_only."""


class BusyError(Error):
    """Another load is under way, or another thread is reading from the scan."""


class DiskError(Error, OSError):
    """The operating system refused."""


class NoSpaceError(DiskError):
    """The disk, a quota or the file size limit is full."""


class NoMemoryError(Error, MemoryError):
    """The library could not allocate memory."""


class CorruptError(Error):
    """A file is damaged or missing. From verify, `findings` lists all the damage."""

    findings: Sequence[Finding] = ()


class NewerFormatError(Error):
    """A later version of siftkv wrote the store."""


class NoStoreError(Error):
    """The path holds no store, and none may be created there."""


class ConflictError(Error):
    """An expectation of the batch did not hold. Nothing changed."""


# The extension raises these, by the name of the status.
CLASSES: dict[str, type[Error]] = defaultdict(
    lambda: Error, INVALID=InvalidError, TOO_BIG=TooBigError, CANCELLED=ClosedError,
    LOCKED=LockedError, READ_ONLY=ReadOnlyError, BUSY=BusyError, IO_ERROR=DiskError,
    NO_SPACE=NoSpaceError, NO_MEMORY=NoMemoryError, CORRUPT=CorruptError,
    NEWER_FORMAT=NewerFormatError, NO_STORE=NoStoreError, CONFLICT=ConflictError)
