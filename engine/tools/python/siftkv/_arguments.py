"""From Python's times and ranges to the library's."""

import math
import time
from datetime import datetime, timedelta

from ._errors import InvalidError
from ._native import to_bytes
from ._types import Data, Duration, Time

NEVER = 2**64 - 1


def milliseconds(seconds: float) -> int:
    """At least 1, since to the library 0 means that none was given."""
    return NEVER if seconds * 1000 >= NEVER else round(max(seconds * 1000, 1))


def in_seconds(duration: Duration) -> float:
    return duration.total_seconds() if isinstance(duration, timedelta) else duration


def ttl_ms(ttl: Duration) -> int:
    seconds = in_seconds(ttl)
    if not seconds > 0:
        raise InvalidError(f"ttl is {ttl}; it must be above 0, or math.inf for no expiry")
    return milliseconds(seconds)


def expiry_ms(ttl: Duration | None, expires_at: Time | None) -> int:
    """0 if neither is given."""
    if expires_at is None:
        return 0 if ttl is None else min(time.time_ns() // 10**6 + ttl_ms(ttl), NEVER)
    if ttl is not None:
        raise InvalidError("give ttl or expires_at, not both")
    seconds = expires_at.timestamp() if isinstance(expires_at, datetime) else expires_at
    if seconds == 0 or math.isnan(seconds):
        raise InvalidError(f"expires_at is {expires_at}; use math.inf for no expiry")
    return milliseconds(seconds)


def bounds(prefix: Data | None, start: Data | None,
           stop: Data | None) -> tuple[bytes | None, bytes | None]:
    """The range of the keys that meet all three. None is no bound."""
    low = None if start is None else to_bytes(start)
    high = None if stop is None else to_bytes(stop)
    if prefix is not None:
        first = to_bytes(prefix)
        low = max(low or b"", first)
        if stem := first.rstrip(b"\xff"):
            end = stem[:-1] + bytes([stem[-1] + 1])
            high = end if high is None else min(high, end)
    if low is not None and high is not None:
        low = min(low, high)  # empty if it is backward, as a slice is
    return low, high
