"""Writes that are applied together."""

from ._arguments import expiry_ms
from ._errors import InvalidError
from ._native import Handle, to_bytes
from ._types import Data, Duration, Time


class Batch:
    """Collects writes in a `with` block. A clean exit applies all of them, and an exception none.

    If an expectation does not hold, the exit raises ConflictError and nothing changes.
    """

    def __init__(self, store: Handle) -> None:
        self._store = store
        self._operations: list[tuple[bool, bytes, bytes | None, int]] | None = None

    def __enter__(self) -> "Batch":
        if self._operations is not None:
            raise InvalidError("the batch is already in a `with` block")
        self._operations = []
        return self

    def __exit__(self, raised: type[BaseException] | None, *details: object) -> None:
        operations, self._operations = self._operations, None
        if raised is None and operations is not None:
            self._store._write(tuple(operations))

    def _append(self, is_expectation: bool, key: Data, value: bytes | None, expiry: int) -> None:
        if self._operations is None:  # or the write would be lost in silence
            raise InvalidError("a batch works only inside `with db.batch() as batch:`")
        self._operations.append((is_expectation, to_bytes(key), value, expiry))

    def put(self, key: Data, value: Data, *, ttl: Duration | None = None,
            expires_at: Time | None = None) -> None:
        """As Store.put. `ttl` counts from this call."""
        self._append(False, key, to_bytes(value), expiry_ms(ttl, expires_at))

    def delete(self, key: Data) -> None:
        """Remove the key, if it is there."""
        self._append(False, key, None, 0)

    def expect(self, key: Data, value: Data | None) -> None:
        """Apply the batch only if, just before it, the key has this value, or None if absent."""
        self._append(True, key, None if value is None else to_bytes(value), 0)
