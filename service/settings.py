"""How a server is set up. `glasswood serve` has an option for each field, and explains it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from glasswood.store.paths import Folder

MEGABYTE = 1 << 20


@dataclass(frozen=True)
class Settings:
    models: Folder = Path("models")
    host: str = "127.0.0.1"
    port: int = 8000
    device: Literal["auto", "cpu", "cuda"] = "auto"
    gpu_memory_mb: float | None = None
    workers: int = 1
    default_model: str | None = None
    api_key: str | None = field(default=None, repr=False)
    cors_origin: tuple[str, ...] = ()
    max_body_mb: float = 32
    max_rows: int = 100_000
    max_work: int = 10_000_000
    max_response_mb: float = 256
    max_queue: int = 1024
    max_pinned: int = 4
    timeout: float = 60
    poll_seconds: float = 2
    access_log: bool = True
    log_predictions: Path | None = None
    log_flush_seconds: float = 10
    shadow: tuple[tuple[str, int], ...] = ()
    """Models' names, each with a version."""

    @property
    def max_body_bytes(self) -> int:
        return int(self.max_body_mb * MEGABYTE)
