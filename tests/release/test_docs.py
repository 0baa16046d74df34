"""The docs' examples run as typed, and their links lead somewhere."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import click
import pytest
from markdown_it import MarkdownIt

from glasswood.cli.root import glasswood as root
from tests.support.server import ROOT, clean_environment, running_server

README = ROOT / "README.md"
PAGES = [README, ROOT / "CHANGELOG.md", ROOT / "models/README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# A block that needs another table, a GPU, Docker or another host is not run; its flags are still checked.
NEEDS_MORE = re.compile(
    r"churn|letter|houses|DATA|docker|cuda|pytest|tests\.|://(?!localhost:|127\.0\.0\.1:)"
)
ADDRESS = re.compile(r"(localhost|127\.0\.0\.1):8000")
STRICT_SHELL = (
    "set -euo pipefail\ncurl() { command curl --silent --show-error --fail --noproxy '*' \"$@\"; }\n"
)


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def blocks(page, *languages):
    return [
        (each.info, each.content) for each in tokens(page) if each.type == "fence" and each.info in languages
    ]


def runnable(page):
    return [
        (language, code) for language, code in blocks(page, "sh", "python") if not NEEDS_MORE.search(code)
    ]


def each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.relative_to(ROOT).as_posix())


class Reader:
    """Types examples into a copy of the example models. Port 8000 becomes a free one."""

    def __init__(self, folder, stack):
        self.folder, self.server, self._stack = folder, None, stack
        shutil.copytree(ROOT / "models", folder / "models")

    def follow(self, page):
        """What each block printed. A page's Python blocks are one program, which runs last."""
        printed = [self.shell(code) for language, code in runnable(page) if language == "sh"]
        if program := "".join(code for language, code in runnable(page) if language == "python"):
            printed.append(self._run([sys.executable, "-c"], program))
        return printed

    def shell(self, code):
        lines = []
        for line in code.splitlines():
            if line.startswith("make serve"):
                planned = subprocess.check_output(
                    ["make", "--silent", "--dry-run", "serve"], cwd=ROOT, text=True
                )
                line = planned.splitlines()[-1].rpartition("bin/")[2]
            if line.startswith("glasswood serve "):
                self._bash(lines)  # they may make what it serves
                lines.clear()
                models, *flags = shlex.split(line, comments=True)[2:]
                self.server = self._stack.enter_context(running_server(self.folder / models, *flags))
            else:
                lines.append(line)
        return self._bash(lines)

    def _bash(self, lines):
        assert not any(line.startswith("make ") for line in lines), "only `make serve` can be followed"
        return self._run(["bash", "-c"], STRICT_SHELL + "\n".join(lines))

    def _run(self, interpreter, code):
        if ADDRESS.search(code):
            self.server = self.server or self._stack.enter_context(running_server(self.folder / "models"))
            code = ADDRESS.sub(f"127.0.0.1:{self.server.port}", code)
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        ran = subprocess.run(
            [*interpreter, code],
            cwd=self.folder,
            env=clean_environment(PATH=path),
            capture_output=True,
            text=True,
        )
        assert ran.returncode == 0, f"{code}\n{ran.stdout}\n{ran.stderr}"
        return ran.stdout


@pytest.fixture
def reader(tmp_path):
    for program in ("bash", "curl", "jq", "make"):
        if not shutil.which(program):
            pytest.skip(f"needs {program}")
    with ExitStack() as stack:
        yield Reader(tmp_path, stack)


def rounded(answer):
    return json.loads(answer, parse_float=lambda number: round(float(number), 2))


def test_the_readmes_commands_give_an_answer_whose_layers_end_at_the_prediction(reader):
    assert runnable(README) == blocks(README, "sh", "python")
    (printed,) = reader.follow(README)
    (prediction,) = json.loads(printed)["predictions"]
    assert prediction["label"] == "Chinstrap"
    assert prediction["layers"][-1]["estimate"] == pytest.approx(max(prediction["probabilities"]), abs=1e-5)


def test_the_readme_shows_the_example_models_answer(reader):
    ((_, commands),), ((_, shown),) = blocks(README, "sh"), blocks(README, "json")
    answer = reader.shell("make serve\n" + commands[commands.index("curl ") :])
    assert rounded(answer) == json.loads(shown)


@each_page([page for page in PAGES if page.parent.name == "docs" and runnable(page)])
def test_the_examples_run(page, reader):
    reader.follow(page)


def unknown_flags(code):
    for name, rest in re.findall(r"\bglasswood ([a-z]+)\b([^|`\n#)]*)", code.replace("\\\n", " ")):
        command = root.get_command(click.Context(root), name)
        known = {flag for each in getattr(command, "params", []) for flag in each.opts + each.secondary_opts}
        yield from [name] * (command is None)
        yield from set(re.findall(r" (--[\w-]+)", rest)) - known - {"--help"}


def spans(page):
    return [child for each in tokens(page) for child in each.children or []]


@each_page(PAGES)
def test_every_command_and_flag_exists(page):
    codes = [code for _, code in blocks(page, "sh", "console", "")]
    codes += [each.content for each in spans(page) if each.type == "code_inline"]
    assert list(unknown_flags("\n".join(codes))) == []


def anchors(page):
    """As GitHub makes them."""
    found = tokens(page)
    titles = [found[place + 1].content for place, each in enumerate(found) if each.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    """(file, anchor) for each link or image within the repository."""
    addresses = [each.attrs.get("href") or each.attrs.get("src") for each in spans(page)]
    own = [address.partition("#") for address in addresses if address and "://" not in address]
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in own]


def dead_links(page):
    return [
        (path, anchor)
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]


@each_page(PAGES)
def test_links_lead_somewhere(page):
    assert dead_links(page) == []


def test_every_page_is_listed_in_an_index():
    listed = {path for index in PAGES if index.name == "README.md" for path, _ in links(index)}
    assert set(PAGES) - listed == {README}


def test_the_checks_can_fail(reader):
    page = reader.folder / "page.md"
    page.write_text(
        "# A `title`\n[a](#a-title) [b](#other) ![c](none.png)\n```sh\nglasswood inspect nothing\ntrue\n```"
    )
    assert len(dead_links(page)) == 2
    assert list(unknown_flags("glasswood score m d --out x --colour\nglasswood fit")) == ["--colour", "fit"]
    with pytest.raises(AssertionError, match="Error: "):
        reader.follow(page)


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize("minor", [10, 15])
def test_make_refuses_a_python_outside_the_readmes_range_and_leaves_no_venv(tmp_path, minor):
    supported = re.search(r"Python 3\.\d+ to 3\.\d+", (ROOT / "README.md").read_text()).group()
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.version_info = (3, {minor}, 0)")
    venv = tmp_path / "venv"
    ran = subprocess.run(
        ["make", f"PYTHON={sys.executable}", f"VENV={venv}", f"{venv}/bin/python"],
        cwd=ROOT,
        env=clean_environment(PYTHONPATH=str(tmp_path)),
        capture_output=True,
        text=True,
    )
    assert ran.returncode != 0
    assert supported in ran.stderr and f"is 3.{minor}." in ran.stderr
    assert not venv.exists()
