"""Follows the models' folder. File events are prompt; polling covers stores, and mounts that send none."""

import asyncio
import logging
from contextlib import suppress
from pathlib import Path

import watchfiles

from glasswood.errors import ModelError
from glasswood.store.paths import Folder
from service.catalog.catalog import Catalog
from service.logs import log


async def follow(catalog: Catalog, folder: Folder, poll_seconds: float) -> None:
    """Runs until it is cancelled."""
    changed = asyncio.Event()
    complaint = ""
    async with asyncio.TaskGroup() as tasks:
        if isinstance(folder, Path):
            tasks.create_task(_watch(folder, changed))
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(poll_seconds):
                    await changed.wait()
            changed.clear()
            try:
                await catalog.refresh()
                complaint = ""
            except ModelError as error:  # such as a mount or a store that is away for a while
                if complaint != (complaint := f"{error}; the loaded models go on serving"):
                    log(logging.ERROR, "folder_unreadable", complaint)
            except Exception as error:
                log(logging.ERROR, "crash", "looking for new models failed", error=error)


async def _watch(folder: Path, changed: asyncio.Event) -> None:
    try:
        async for _ in watchfiles.awatch(
            folder, watch_filter=None, debounce=400, ignore_permission_denied=True
        ):
            changed.set()
    except Exception as error:  # such as the limit on watches
        log(logging.WARNING, "watch_failed", f"cannot watch {folder} ({error}); it is still polled")
