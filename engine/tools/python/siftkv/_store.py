"""A store: opening it, and all that changes it."""

import contextlib
import operator
import os
import time
from collections.abc import Callable, Iterable, Mapping, MutableMapping
from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload

from . import _damage, _native
from ._arguments import NEVER, bounds, expiry_ms, in_seconds, ttl_ms
from ._batch import Batch
from ._columns import mask_of
from ._errors import ClosedError, ConflictError, InvalidError, LockedError
from ._native import to_bytes
from ._reader import Reader, Snapshot
from ._reports import FILTERINGS, Event, read_events
from ._types import Data, Duration, Path, Progress, Time

if TYPE_CHECKING:
    from ._columns import Mask

PREFIX_NONE = 2**64 - 1
MISSING: Any = object()
WAIT_SLICE_MS = 50  # between two looks for Ctrl-C

Default = TypeVar("Default")


class Store(Reader, MutableMapping[Any, bytes]):
    """An open store, made by siftkv.open. Any number of threads may share it."""

    __slots__ = ("path", "_options")
    path: str
    _options: dict[str, Any]  # as open was given them

    def __repr__(self) -> str:
        return f"<{'closed ' if self.closed else ''}siftkv.Store {self.path!r}>"

    def __reduce__(self) -> tuple[Callable[..., "Store"], tuple[str, dict[str, Any]]]:
        if self.closed:
            raise ClosedError(f"{self.path}: a closed store cannot be pickled")
        if not (self._options["shared"] or self._options["read_only"]):
            raise TypeError(f"{self.path}: an exclusive writer cannot be pickled, since its lock "
                            "would keep the copy out; open it with shared=True or read_only=True")
        return reopen, (self.path, self._options)

    def __setitem__(self, key: Data, value: Data) -> None:
        self._put(key, value, 0)

    def __delitem__(self, key: Data) -> None:
        if key not in self:
            raise KeyError(key)
        self.delete(key)

    def put(self, key: Data, value: Data, *, ttl: Duration | None = None,
            expires_at: Time | None = None) -> None:
        """Store the value, for `ttl` seconds or until `expires_at`. math.inf is for ever.

        With neither, it lives as long as the `ttl` of open says.
        """
        self._put(key, value, expiry_ms(ttl, expires_at))

    def delete(self, key: Data) -> None:
        """Remove the key, if it is there. Unlike `del`, this needs no lookup."""
        self._write(((False, to_bytes(key), None, 0),))

    def add(self, key: Data, value: Data = b"", *, ttl: Duration | None = None,
            expires_at: Time | None = None) -> bool:
        """As put, unless the key is there. True, for one caller only, if it was new.

        A key that is there keeps its value and its expiry.
        """
        return self._add_many((key,), (value,), expiry_ms(ttl, expires_at))[0]

    def add_many(self, keys: Iterable[Data], values: Iterable[Data] | None = None, *,
                 ttl: Duration | None = None, expires_at: Time | None = None) -> list[bool]:
        """As add for each key, in one atomic write. Of equal keys only the first can be new."""
        return self._add_many(keys, values, expiry_ms(ttl, expires_at))

    def has_column(self, column: object) -> "Mask":
        """A NumPy array of bool that says of each row whether it is stored, all at one moment.

        A column is a NumPy array, a pandas Series or an Arrow array. Text is taken as UTF-8, bytes
        as they are, and an integer of any width as eight bytes, little-endian.
        """
        with self.snapshot() as snapshot:
            return snapshot.has_column(column)

    def add_column(self, column: object, *, ttl: Duration | None = None,
                   expires_at: Time | None = None) -> "Mask":
        """As add_many, for a column as has_column takes it. The mask says which rows were new.

        A row that is no key, such as a null, raises before anything is added.
        """
        return mask_of(column, self._add_column, expiry_ms(ttl, expires_at))

    def get_or_put(self, key: Data, value: Data, *, ttl: Duration | None = None,
                   expires_at: Time | None = None) -> bytes | None:
        """As add, but it returns None if it stored the value, or else the one that was there."""
        expiry = expiry_ms(ttl, expires_at) or expiry_ms(self._options["ttl"] or None, None)
        return self._get_or_put(to_bytes(key), to_bytes(value), expiry or NEVER)

    def setdefault(self, key: Data, default: Data = b"") -> bytes:
        """Store `default` unless the key is there, atomically, and return the key's value."""
        if (value := self.get(key)) is None:  # a lookup takes no lock
            value = self.get_or_put(key, default)
        return to_bytes(default) if value is None else value

    @overload
    def pop(self, key: Data) -> bytes: ...

    @overload
    def pop(self, key: Data, default: Default) -> bytes | Default: ...

    def pop(self, key: Data, default: object = MISSING) -> object:
        """Remove the key and return its value. Of racing callers only one gets it."""
        while (value := self.get(key)) is not None:
            with contextlib.suppress(ConflictError):
                with self.batch() as batch:
                    batch.expect(key, value)
                    batch.delete(key)
                return value
        if default is MISSING:
            raise KeyError(key)
        return default

    def popitem(self) -> tuple[bytes, bytes]:
        """Remove the lowest key and return its pair. Of racing callers only one gets it."""
        while (key := next(iter(self), None)) is not None:
            if (value := self.pop(key, None)) is not None:
                return key, value
        raise KeyError("the store is empty")

    def batch(self) -> Batch:
        """Writes for a `with` block to apply together."""
        return Batch(self)

    def delete_range(self, *, prefix: Data | None = None, start: Data | None = None,
                     stop: Data | None = None) -> None:
        """Delete what scan would yield, as one synced write, however many keys go.

        No bound, or an empty one, is refused, so that an unset variable cannot wipe the store.
        """
        given = [to_bytes(bound) for bound in (prefix, start, stop) if bound is not None]
        if not given or not all(given):
            raise InvalidError("delete_range needs a bound, and none may be empty; "
                               "clear() deletes every key")
        if start is not None and stop is not None and to_bytes(start) > to_bytes(stop):
            raise InvalidError("start is above stop")
        self._delete_range(*bounds(prefix, start, stop))

    def clear(self) -> None:
        """Delete every key, as one synced write."""
        self._delete_range(None, None)

    def load(self, entries: Iterable[tuple[Data, Data] | Data] | Mapping[Any, Data], *,
             replace: bool = False, ttl: Duration | None = None, expires_at: Time | None = None,
             progress: Progress | None = None) -> int:
        """Store a mapping, pairs or lone keys in bulk: all or nothing, in bounded memory.

        Any order will do, and the last duplicate wins. With `replace` they become the whole
        contents. `ttl` counts from this call. Returns the number of distinct keys loaded.
        """
        items = entries.items() if isinstance(entries, Mapping) else entries
        return int(self._load(items, replace, expiry_ms(ttl, expires_at), progress))

    def snapshot(self) -> Snapshot:
        """A read-only mapping that stays as the store is now."""
        return self._snapshot(Snapshot)

    def sync(self) -> None:
        """Make every write that has returned survive power loss."""
        self._sync()

    def refresh(self) -> None:
        """Catch a read-only store up with the writer. It is cheap when nothing changed."""
        self._refresh()

    def flush(self) -> None:
        """Write the memtables to sorted files."""
        self._flush()

    def wait_idle(self) -> None:
        """Return once no background work is due."""
        self._wait_idle()

    def compact(self, *, progress: Progress | None = None) -> None:
        """Rewrite the store as one run, under the present options."""
        self._compact(progress)

    def events(self, after: int = 0) -> list[Event]:
        """This handle's latest events whose numbers are above `after`, oldest first."""
        return read_events(self._events(unsigned("after", after)))

    def verify(self, *, progress: Progress | None = None) -> None:
        """As siftkv.verify, for this store's path."""
        _damage.verify(self.path, progress=progress)


def choice(name: str, given: str | None, numbers: dict[str, int]) -> int:
    if given is not None and given not in numbers:
        raise InvalidError(f"{name} is {given!r}; it must be one of {', '.join(numbers)}")
    return 0 if given is None else numbers[given]


def unsigned(name: str, given: int) -> int:
    if not 0 <= operator.index(given) < 2**64:
        raise InvalidError(f"{name} is {given}; it must be from 0 to 2**64 - 1")
    return operator.index(given)


def open_when_free(path: Path, wait: Duration, *options: float) -> Store:
    if not in_seconds(wait) >= 0:
        raise InvalidError(f"wait is {wait}; it must be 0 or more, or math.inf for no limit")
    deadline = time.monotonic() + in_seconds(wait)
    while (left_ms := (deadline - time.monotonic()) * 1000) > 0:
        with contextlib.suppress(LockedError):
            return _native.open(Store, os.fsencode(path), int(min(left_ms + 1, WAIT_SLICE_MS)),
                                *options)
    return _native.open(Store, os.fsencode(path), 0, *options)


def reopen(path: str, options: dict[str, Any]) -> Store:
    """Where the path leads nowhere, a new and empty store would call every key new."""
    return open(path, must_exist=True, **options)


def open(path: Path, *, read_only: bool = False, must_exist: bool = False, shared: bool = False,
         wait: Duration = 0, sync_writes: bool = False, ttl: Duration | None = None,
         cache_bytes: int = 32 << 20, write_buffer_bytes: int | None = None,
         filter_budget_bytes: int = 0, access: Literal["pread", "mmap", "direct"] = "pread",
         filtering: Literal["none", "bloom", "fuse"] | None = None, filter_bits_per_key: float = 0,
         prefix_size: int = 0, compression: Literal["none", "lz4"] | None = None,
         hash_seed: int = 0) -> Store:
    """Open the store in the directory `path`, or create it if that is missing or empty.

    read_only            write and lock nothing; see Store.refresh
    must_exist           raise NoStoreError instead of creating a store
    shared               write beside other processes that give it too, and on after a fork
    wait                 seconds to wait for the lock before raising LockedError
    sync_writes          every write survives power loss once it returns
    ttl                  seconds that a write lives if it names no expiry; None or 0 is for ever
    cache_bytes          memory for blocks that are read often; 0 is none
    write_buffer_bytes   a writer has up to two; 32 MiB, or 4 MiB when shared
    filter_budget_bytes  the most memory for filters and indexes; 0 is no limit
    access               with "mmap" hits are faster, but a failing disk raises SIGBUS
    hash_seed            for repeatable runs, at creation only; 0 is random

    The store remembers the rest, and None or 0 keeps what it has:

    filtering            the kind of filter in new files; "bloom" at first
    filter_bits_per_key  1 to 64; 10 at first
    prefix_size          filters also hold the prefixes of this size; PREFIX_NONE ends that
    compression          "none" at first
    """
    options = {name: each for name, each in locals().items() if name not in ("path", "must_exist")}
    if write_buffer_bytes is None:
        write_buffer_bytes = 0 if shared else 32 << 20  # 0 leaves it to the library
    store = open_when_free(
        path, wait, shared, read_only, must_exist, sync_writes,
        choice("access", access, {"pread": 0, "mmap": 1, "direct": 2}),
        unsigned("write_buffer_bytes", write_buffer_bytes),
        choice("filtering", filtering, FILTERINGS),
        choice("compression", compression, {"none": 1, "lz4": 2}),
        filter_bits_per_key, unsigned("hash_seed", hash_seed), ttl_ms(ttl) if ttl else 0,
        unsigned("cache_bytes", cache_bytes), unsigned("prefix_size", prefix_size),
        unsigned("filter_budget_bytes", filter_budget_bytes))
    store.path = os.path.realpath(os.fsdecode(path))
    store._options = options
    return store
