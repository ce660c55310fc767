"""Finding damage and mending it. Neither needs the store to open."""

import os

from ._errors import CorruptError
from ._native import examine
from ._reports import Finding, read_findings
from ._types import Path, Progress


def verify(path: Path, *, progress: Progress | None = None) -> None:
    """Read and check the whole store, even beside a writer. Raises CorruptError for damage."""
    if findings := read_findings(examine(os.fsencode(path), False, progress)):
        others = f" (and {len(findings) - 1} more)" if len(findings) > 1 else ""
        error = CorruptError(findings[0].message + others)
        error.findings = findings
        raise error


def repair(path: Path, *, progress: Progress | None = None) -> list[Finding]:
    """Make a damaged store whole from all that is readable, and say what that may have cost."""
    return read_findings(examine(os.fsencode(path), True, progress))
