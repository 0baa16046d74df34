"""One table, saved in each of the forms that the reader takes."""

import bz2
import csv
import gzip
import io
import lzma

import pyarrow as pa


def _csv(frame, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def _arrow(frame, new_writer, **options):
    table, file = pa.table(frame), io.BytesIO()
    with new_writer(file, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=100)
    return file.getvalue()


def _xlsx(frame):
    file = io.BytesIO()
    frame.to_excel(file, index=False, startrow=2, startcol=1)
    return file.getvalue()


def _grouped(frame, decimal, thousands):
    marks = str.maketrans({".": decimal, ",": thousands})
    return _csv(frame, sep=";", float_format=lambda number: f"{number:,.2f}".translate(marks))


def _lines(frame, change):
    return "".join(change(place, line) + "\n" for place, line in enumerate(_csv(frame).splitlines()))


def _as_r_writes(frame):
    named = frame.set_axis([str(n + 1) for n in range(len(frame))])
    return _csv(named, index=True, index_label=False, sep=" ", quoting=csv.QUOTE_NONNUMERIC)


_FORMS = {
    "csv": _csv,
    "tabs": lambda frame: _csv(frame, sep="\t"),
    "bars": lambda frame: _csv(frame, sep="|"),
    "spaces": lambda frame: _csv(frame, sep=" ", na_rep="NA"),
    "comma and space": lambda frame: _csv(frame).replace(",", ", "),
    "decimal commas": lambda frame: _csv(frame, sep=";", decimal=","),
    "quoted decimal commas": lambda frame: _csv(frame, decimal=","),
    "thousands commas": lambda frame: _grouped(frame, ".", ","),
    "thousands points": lambda frame: _grouped(frame, ",", "."),
    "thousands spaces": lambda frame: _grouped(frame, ",", "\u202f"),
    "all quoted": lambda frame: _csv(frame, quoting=csv.QUOTE_ALL),
    "line breaks in a field": lambda frame: _csv(frame.assign(remark='one,\n"two"\r\nthree')),
    "crlf": lambda frame: _csv(frame, lineterminator="\r\n"),
    "cr": lambda frame: _csv(frame, lineterminator="\r"),
    "utf-8 with a mark": lambda frame: _csv(frame).encode("utf-8-sig"),
    "utf-16": lambda frame: _csv(frame, sep="\t").encode("utf-16"),
    "utf-16 with no mark": lambda frame: _csv(frame).encode("utf-16-be"),
    "cp1252": lambda frame: _csv(frame).encode("cp1252"),
    "titles": lambda frame: "Survey, final\n\nExported,2025-01-01,,,,,,\n" + _csv(frame),
    "comments": lambda frame: "# a, b, c, d, e, f, g, h\n# by hand\n" + _csv(frame),
    "sep line": lambda frame: "sep=;\n" + _csv(frame, sep=";"),
    "empty rows": lambda frame: _lines(frame, lambda n, line: line + "\n\n,,,,,,,\n  " * (n % 50 == 3)),
    "totals": lambda frame: _csv(frame) + "Total,,1,2,3,4,,5\n",
    "trailing separator": lambda frame: _lines(frame, lambda _, line: line + ","),
    "trailing separator on rows": lambda frame: _lines(frame, lambda n, line: line + "," * (n > 0)),
    "row names": _as_r_writes,
    "pandas index": lambda frame: _csv(frame, index=True),
    "gzip": lambda frame: gzip.compress(_csv(frame).encode()),
    "zstd": lambda frame: pa.compress(_csv(frame).encode(), "zstd", asbytes=True),
    "bzip2": lambda frame: bz2.compress(_csv(frame).encode(), 1),
    "xz": lambda frame: lzma.compress(_csv(frame).encode()),
    "parquet": lambda frame: frame.to_parquet(row_group_size=100),
    "arrow file": lambda frame: _arrow(frame, pa.ipc.new_file, compression="zstd"),
    "arrow stream": lambda frame: _arrow(frame, pa.ipc.new_stream),
    "json lines": lambda frame: frame.to_json(orient="records", lines=True),
    "json array": lambda frame: frame.to_json(orient="records", indent=1),
    "xlsx": _xlsx,
}
FORMS = list(_FORMS)


def saved_as(form, frame):
    content = _FORMS[form](frame)
    return content.encode() if isinstance(content, str) else content
