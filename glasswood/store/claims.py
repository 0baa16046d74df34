"""Gives out version numbers in an object store, which can neither rename a folder nor lock one.

A writer leaves a claim on a number and then lists the claims. It owns the number if its own is the only one.
Of two writers at least one sees the other's claim, provided that a listing shows every finished write, as
those of S3, GCS and Azure do. Claims stay, so the number of a deleted version is not given out again.
"""

import random
import time
import uuid

from glasswood.store.paths import StoreError, StorePath

CLAIMS_FOLDER = ".claims"
_MOST_TRIES = 20


def claim_number(folder: StorePath, least: int) -> int:
    claims, writer = folder / CLAIMS_FOLDER, uuid.uuid4().hex
    for tries in range(1, _MOST_TRIES + 1):
        number = max([least - 1, *_claimed(claims)]) + 1
        (claims / f"{number}.{writer}").write_bytes(b"\n")
        if _claimed(claims).count(number) == 1:
            return number
        time.sleep(random.SystemRandom().uniform(0, 0.1 * tries))  # writers may share a seed
    raise StoreError(f"cannot write a model to {folder}: other writers took each number that was tried")


def _claimed(claims: StorePath) -> list[int]:
    numbers = (name.partition(".")[0] for name in claims.listing())
    return [int(number) for number in numbers if number.isdecimal()]
