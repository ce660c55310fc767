"""A web app that accepts each token once, whichever of its worker processes gets the request.

    TOKEN_STORE=tokens.db gunicorn --workers 4 --bind unix:app.sock replay_guard:app
    curl --unix-socket app.sock --header "Token: abc" --request POST http://app/

It works with and without --preload, and through a reload (kill -HUP), when old and new workers
overlap. A token must be remembered for as long as it is valid, so a real app also checks its
signature and its age.
"""

import os
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import siftkv

TOKEN_LIFETIME = timedelta(hours=1)
LONGEST_TOKEN = 1024

# With --preload this runs once, and the store goes on working in each forked worker.
# Add sync_writes=True if tokens must be remembered through a power cut too.
db = siftkv.open(os.environ.get("TOKEN_STORE", "tokens.db"), shared=True)


def judge(token: str) -> str:
    if not 0 < len(token) <= LONGEST_TOKEN:
        return "400 Bad Request"
    # Looking first and storing afterwards would let two workers accept the same token.
    return "200 OK" if db.add(token, ttl=TOKEN_LIFETIME) else "409 Conflict"


def app(environ: dict[str, Any],
        start_response: Callable[[str, list[tuple[str, str]]], object]) -> list[bytes]:
    status = judge(environ.get("HTTP_TOKEN", ""))
    start_response(status, [("Content-Type", "text/plain")])
    return [f"{status}\n".encode()]
