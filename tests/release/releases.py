"""Where each release's record is kept. A record never changes once its release is out."""

import json
from pathlib import Path

HERE = Path(__file__).parent
RELEASED = HERE / "released"
ADDITIONS = HERE / "additions.json"
"""What is public now, but in no release yet."""


def releases():
    """The records' folders, oldest first."""
    return sorted(RELEASED.glob("[0-9]*"), key=lambda folder: list(map(int, folder.name.split("."))))


def read_json(path):
    return json.loads(path.read_text("utf-8"))


def write_json(path, fields):
    """One line for each field, so that a diff can be read."""
    lines = [f"\n{json.dumps(key)}: {json.dumps(value)}" for key, value in fields.items()]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("{" + ",".join(lines) + "\n}\n", "utf-8", newline="\n")
