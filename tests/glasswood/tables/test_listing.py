"""Which files a folder or a pattern stands for."""

import gzip
import ntpath
import sys
from datetime import datetime
from types import SimpleNamespace

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fsspec.implementations import local

from glasswood.errors import InputError
from glasswood.lazy import MissingExtraError
from glasswood.tables import open_table, sources, storage


def read(source):
    with open_table(source) as table:
        return table.read_all().cells.to_pydict()


def write(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


@pytest.mark.parametrize("empty", [b"", b"\r\n", b"\xef\xbb\xbf", gzip.compress(b""), b"[]\n"], ids=range(5))
@pytest.mark.parametrize("place", [0, 2])
def test_an_empty_part_has_no_rows(empty, place, tmp_path):
    (tmp_path / f"part-{place}").write_bytes(empty)
    with pytest.raises(InputError, match="only empty ones"):
        read(tmp_path)
    write(tmp_path / "part-1", id=[1])
    write(tmp_path / "part-3", id=[3])
    assert read(tmp_path) == read(f"{tmp_path}/part-*") == {"id": [1, 3]}


def test_a_part_that_was_cut_short_is_not_empty(tmp_path):
    write(tmp_path / "part-1", id=[1])
    (tmp_path / "part-2").write_bytes(gzip.compress(b"id\n2\n")[:11])
    with pytest.raises(InputError, match="part-2 cannot be read"):
        read(tmp_path)


@pytest.fixture
def parts(tmp_path):
    write(tmp_path / "parts/year=2024/0.parquet", id=[1])
    write(tmp_path / "elsewhere/0.parquet", id=[2])
    (tmp_path / "parts/year=2025").symlink_to(tmp_path / "elsewhere")
    return tmp_path / "parts"


@pytest.mark.parametrize("source", ["{}", "file://{}", "{}/*/*.parquet", "{}/**/*.parquet", "{}/year=*/*"])
def test_a_linked_partition_is_read(source, parts):
    assert read(source.format(parts)) == {"id": [1, 2], "year": ["2024", "2025"]}


def test_two_partitions_may_share_a_folder(parts):
    (parts / "year=2026").symlink_to("year=2024")
    assert read(parts) == {"id": [1, 2, 1], "year": ["2024", "2025", "2026"]}


@pytest.mark.parametrize(
    ("target", "complaint"), [("year=2024", "read twice"), (".", "no end"), ("gone", "link to nothing")]
)
def test_a_link_that_would_double_or_lose_rows_is_named(target, complaint, parts):
    (parts / "latest").symlink_to(target)
    with pytest.raises(InputError, match=f"latest.*{complaint}"):
        read(parts)


@pytest.mark.parametrize("source", [r"C:\_data\parts", r"C:\_data\parts\*\*.csv", r"parts"])
def test_windows_paths(source, monkeypatch):
    """Python's own Windows path rules, over a disk that is named as fsspec names one there."""

    class Disk(fsspec.AbstractFileSystem):
        protocol, cachable = "disk", False

        def ls(self, path, detail=True, **_):
            files = ["C:/_data/parts/year=2025/0.csv"]
            if path in files:
                return [{"name": path, "type": "file", "size": 100}]
            inner = {f.removeprefix(f"{path}/").split("/")[0] for f in files if f.startswith(f"{path}/")}
            kinds = {f"{path}/{name}": "file" if name.endswith(".csv") else "directory" for name in inner}
            return [{"name": name, "type": kind, "size": 100} for name, kind in kinds.items()]

    paths = SimpleNamespace(abspath=lambda path: ntpath.join(r"C:\_data", path), dirname=ntpath.dirname)
    windows = SimpleNamespace(sep="\\", path=paths, fspath=str)
    for module in (storage, sources, local):
        monkeypatch.setattr(module, "os", windows)
    monkeypatch.setattr(fsspec, "filesystem", lambda _: Disk())
    [file] = sources.list_files(source)
    assert (file.location, file.keys) == ("C:/_data/parts/year=2025/0.csv", {"year": "2025"})
    assert file.name == source.partition("\\*")[0] + "/year=2025/0.csv"


@pytest.fixture
def deltalake():
    return pytest.importorskip("deltalake")


@pytest.fixture
def table(deltalake, tmp_path):
    """Overwritten, then added to with a new column, then deleted from."""
    folder = tmp_path / "lake" / "a table"

    def save(mode, **columns):
        deltalake.write_deltalake(
            folder, pa.table(columns), mode=mode, partition_by="year", schema_mode="merge"
        )

    save("append", id=[1, 2], year=[2024, 2025])
    save("overwrite", id=[3, 4, 5], year=[2024, 2025, 2025])
    save("append", id=[6], year=[2026], until=[datetime(9999, 12, 31)])
    deltalake.DeltaTable(folder).delete("id = 4")
    return folder


def test_a_delta_table_gives_its_live_rows(table):
    live = {"id": [3, 5, 6], "year": [2024, 2025, 2026], "until": [None, None, datetime(9999, 12, 31)]}
    assert read(table) == read(f"file://{table}") == read(f"{table}/*/*.parquet") == live
    assert read(table / "year=2025")["id"] == [5]
    with pytest.raises(InputError, match=r"a table is a table of Delta Lake.*give that folder alone"):
        read(table.parent)


def test_a_delta_table_of_no_rows(table, deltalake):
    deltalake.DeltaTable(table).delete()
    assert read(table) == {"id": [], "year": [], "until": []}


def test_a_delta_table_with_deletion_vectors(deltalake, tmp_path):
    settings = {"delta.enableDeletionVectors": "true"}
    deltalake.write_deltalake(tmp_path, pa.table({"id": [1, 2], "name": ["a", "b"]}), configuration=settings)
    deltalake.DeltaTable(tmp_path).delete("id = 1")
    assert read(tmp_path) == {"id": [2], "name": ["b"]}


def test_a_damaged_delta_table_is_named(table):
    next((table / "year=2026").iterdir()).unlink()
    with pytest.raises(InputError, match="year=2026"):
        read(table)
    (table / "_delta_log/00000000000000000003.json").write_text("{")
    with pytest.raises(InputError, match="cannot read the Delta Lake table"):
        read(table)


def test_without_the_library_the_extra_is_named(tmp_path, monkeypatch):
    write(tmp_path / "0.parquet", id=[1])
    (tmp_path / "_delta_log").mkdir()
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(MissingExtraError, match=r"is a Delta Lake table.*`delta` extra"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("log", "kind"), [("metadata/00001-ab.metadata.json", "Iceberg"), (".hoodie/hoodie.properties", "Hudi")]
)
@pytest.mark.parametrize(
    "source", ["", "table", "table/data", "table/data/year=2025", "table/data/*/*.parquet"]
)
def test_other_tables_with_a_log_are_named(log, kind, source, tmp_path):
    write(tmp_path / "table/data/year=2025/0.parquet", id=[1])
    (tmp_path / "table" / log).parent.mkdir()
    (tmp_path / "table" / log).write_text("{}")
    with pytest.raises(InputError, match=f"table is a table of Apache {kind}"):
        read(tmp_path / source)
