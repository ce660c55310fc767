"""All that a store and a snapshot share."""

import os
from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from ._arguments import bounds
from ._columns import mask_of
from ._native import Handle, Scan
from ._reports import File, Step, read_files, read_steps
from ._types import Data, Path, Progress

if TYPE_CHECKING:
    from ._columns import Mask

KEYS, VALUES, PAIRS, PAIRS_WITH_EXPIRY = range(4)  # what a scan yields

Self = TypeVar("Self", bound="Reader")


# With bytes as the type of a key, a type checker would object to `"text" in db`.
class Reader(Handle, Mapping[Any, bytes]):
    """A mapping from bytes to bytes, in key order. It takes a str as its UTF-8."""

    __slots__ = ("__weakref__",)

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    def __bool__(self) -> bool:
        return self.has_prefix(b"")

    def __len__(self) -> int:
        return self._count(None, None)

    def __iter__(self) -> Scan[bytes]:
        return self._scan(None, None, False, KEYS)

    def __reversed__(self) -> Scan[bytes]:
        return self._scan(None, None, True, KEYS)

    def keys(self) -> KeysView[bytes]:
        """A view of the keys. Each pass over it sees one moment."""
        return KeysView(self)

    def values(self) -> ValuesView[bytes]:
        """A view of the values. Each pass over it sees one moment."""
        return Values(self)

    def items(self) -> ItemsView[bytes, bytes]:
        """A view of the (key, value) pairs. Each pass over it sees one moment."""
        return Items(self)

    def scan(self, *, prefix: Data | None = None, start: Data | None = None,
             stop: Data | None = None, reverse: bool = False) -> Scan[tuple[bytes, bytes]]:
        """The (key, value) pairs with the prefix and start <= key < stop, as they are now."""
        return self._scan(*bounds(prefix, start, stop), reverse, PAIRS)

    def scan_with_expiry(self, *, prefix: Data | None = None, start: Data | None = None,
                         stop: Data | None = None,
                         reverse: bool = False) -> Scan[tuple[bytes, bytes, float | None]]:
        """As scan, but it yields (key, value, expiry)."""
        return self._scan(*bounds(prefix, start, stop), reverse, PAIRS_WITH_EXPIRY)

    def count(self, *, prefix: Data | None = None, start: Data | None = None,
              stop: Data | None = None) -> int:
        """The exact number of pairs that scan would yield. It may have to read them."""
        return self._count(*bounds(prefix, start, stop))

    def backup(self, path: Path, *, progress: Progress | None = None) -> None:
        """Make a synced copy at `path`, which must be missing or an empty directory."""
        self._backup(os.fsencode(path), progress)

    def files(self) -> list[File]:
        """The sorted files: the newest run first, and in key order within a run."""
        return read_files(self._files())

    def explain(self, key: Data) -> list[Step]:
        """Each place that a lookup of the key asks, up to the one that settles it."""
        return read_steps(self._explain(key))


class Snapshot(Reader):
    """A store as it was at one moment. It keeps that moment's memory and files until closed."""

    __slots__ = ()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a snapshot cannot be pickled, since no other handle can open its moment; "
                        "use its backup()")

    def has_column(self, column: object) -> "Mask":
        """As Store.has_column."""
        return mask_of(column, self._has_column)


# The standard views would look up each key again, in a store that may have changed meanwhile.
class Values(ValuesView[bytes]):
    _mapping: Reader

    def __iter__(self) -> Iterator[bytes]:
        return self._mapping._scan(None, None, False, VALUES)

    def __contains__(self, value: object) -> bool:
        return any(each == value for each in self)


class Items(ItemsView[bytes, bytes]):
    _mapping: Reader

    def __iter__(self) -> Iterator[Any]:
        return self._mapping.scan()
