"""Records what Glasswood promises.

    python -m tests.release.record additions   notes what has become public since the last release
    python -m tests.release.record release     writes released/<this version>, and touches no other

Both refuse a surface that breaks an earlier release's.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import glasswood
from tests.release.answers import ask, differences, estimators_predictions
from tests.release.promises import additions, breaks, openapi_facts, recorded_facts
from tests.release.releases import ADDITIONS, RELEASED, read_json, releases, write_json
from tests.release.specimens import save_specimens
from tests.release.surface import observe
from tests.support.server import running_server


def record_additions(scratch):
    document, facts = _unbroken_surface(releases()[0], scratch)
    write_json(ADDITIONS, additions(recorded_facts(releases()[-1]), facts | openapi_facts(document)))


def record_release(scratch):
    final, draft = RELEASED / glasswood.__version__, scratch / "draft"
    if final.exists():
        sys.exit(f"{final} exists. Raise the version or, only if that one is not out yet, delete the folder.")
    specimens = save_specimens(draft / "models", scratch)
    with running_server(draft / "models") as server:
        for name, specimen in specimens.items():
            write_json(draft / f"answers/{name}.json", _answers(server, draft / "models" / name, specimen))
    document, facts = _unbroken_surface([*releases(), draft][0], scratch)
    write_json(draft / "surface.json", facts)
    write_json(draft / "openapi.json", document)
    shutil.copytree(draft, final)
    write_json(ADDITIONS, {})


def _answers(server, folder, specimen):
    """Labels, probabilities, values and contributions are the estimator's; the rest is this release's."""
    rows, reference = specimen.rows[:-2], specimen.rows[-2:]
    explain = ["layers", "path", "contributions"] + ["scores"] * (not any(folder.glob("*/trees.json")))
    request = {"rows": rows, "reference": reference, "explain": explain, "top_nodes": 0}
    if read_json(folder / "1/model.json")["intervals"]:
        request["interval"] = 0.8
    said = ask(server, folder.name, request)
    if specimen.estimator is not None:
        served = said["response"]["predictions"]
        explained = [row.get("explained") for row in served]
        expected = estimators_predictions(specimen.estimator, specimen.as_input, rows, reference, explained)
        if faults := list(differences(expected, served, folder.name)):
            sys.exit("\n".join(["The server disagrees with the estimator:", *faults]))
        said["response"]["predictions"] = [row | own for row, own in zip(served, expected, strict=True)]
    return {"request": request, **said}


def _unbroken_surface(oldest, scratch):
    document, facts = observe(oldest, scratch)
    for release in releases():
        if faults := breaks(recorded_facts(release), facts | openapi_facts(document)):
            sys.exit("\n".join([f"This would break programs written against {release.name}:", *faults]))
    return document, facts


if __name__ == "__main__":
    record = {"additions": record_additions, "release": record_release}.get(" ".join(sys.argv[1:]))
    if record is None:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        record(Path(folder))
