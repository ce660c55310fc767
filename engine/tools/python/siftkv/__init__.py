"""An embedded key-value store with fast, exact misses.

    with siftkv.open("seen.db") as db:
        db["apple"] = "red"
        print("pear" in db, db.add_many(["apple", "plum"]))

help(siftkv.open) has the options, and help(siftkv.Store) the methods.
"""

from ._batch import Batch
from ._damage import repair, verify
from ._errors import (BusyError, ClosedError, ConflictError, CorruptError, DiskError, Error,
                      InvalidError, LockedError, NewerFormatError, NoMemoryError, NoSpaceError,
                      NoStoreError, ReadOnlyError, TooBigError)
from ._native import Scan, probe_path, version
from ._reader import Snapshot
from ._reports import Event, File, Finding, Step
from ._store import PREFIX_NONE, Store, open

__version__ = version
__all__ = [
    "open", "verify", "repair", "Store", "Snapshot", "Batch", "Scan", "Event", "File", "Finding",
    "Step", "PREFIX_NONE", "probe_path", "Error", "BusyError", "ClosedError", "ConflictError",
    "CorruptError", "DiskError", "InvalidError", "LockedError", "NewerFormatError", "NoMemoryError",
    "NoSpaceError", "NoStoreError", "ReadOnlyError", "TooBigError",
]
