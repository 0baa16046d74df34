"""Scores one table into one file: this thread reads, a pool runs the model, and another thread writes."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import IO, Any

import pyarrow as pa

from glasswood.columns.arrow_types import with_pandas_types
from glasswood.predict.arrow import result_table, schema_metadata
from glasswood.predict.model import Model
from glasswood.predict.options import Options
from glasswood.tables import Batch, ReadOptions, Table
from glasswood.tables.coding import check_columns, code_batch
from glasswood.tables.sources import InputFile
from service.costs import rows_at_once
from service.scoring.kept import KEEP_ALL, KeptColumns, kept_names
from service.scoring.writers import FileWriter, OutputFormat

_RUNS_AT_ONCE = 1 << 18
_VALUES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class ScoringPlan:
    """All that decides the output, besides the model and the input."""

    reading: ReadOptions
    options: Options
    format: OutputFormat
    keep: Sequence[str] = ()
    reasons: int = 3
    allow_absent: bool = False
    optional: Sequence[pa.Field] = ()
    """Columns that any file may lack."""


@dataclass
class Summary:
    rows: int = 0
    warnings: int = 0
    errors: int = 0
    escaped: int = 0
    first_warning: str | None = None
    first_error: str | None = None
    notes: list[str] = field(default_factory=list)

    def add(self, other: "Summary") -> None:
        self.rows += other.rows
        self.warnings += other.warnings
        self.errors += other.errors
        self.escaped += other.escaped
        self.first_warning = self.first_warning or other.first_warning
        self.first_error = self.first_error or other.first_error
        self.notes += [note for note in other.notes if note not in self.notes]


def score_files(
    model: Model,
    plan: ScoringPlan,
    files: Sequence[InputFile],
    name: str,
    open_file: Callable[[], AbstractContextManager[IO[bytes]]],
    *,
    threads: int = 1,
    progress: Callable[[int, float | None], None] = lambda _rows, _share: None,
) -> Summary:
    """`progress` is given the rows written, and the share of the input that is read if that is known."""
    # In JSON, a kept key may first come in a late row.
    expected = [
        *model.manifest.columns,
        *(name for name in dict.fromkeys(plan.keep) if name not in (KEEP_ALL, *model.columns)),
    ]
    with Table(files, name, plan.reading, expected, optional=plan.optional) as table:
        check_columns(table, model.coder, model.manifest.target, allow_absent=plan.allow_absent)
        kept = kept_names(plan.keep, table.names)
        batches = table.batches(None if KEEP_ALL in plan.keep else [*model.columns, *kept])
        first = list(islice(batches, 1))
        scorer = _Scorer(model, plan, kept, first[0] if first else _no_rows(table))
        with open_file() as file:
            writer = plan.format.writer(file, schema_metadata(model))
            try:
                total = Summary(escaped=writer.start(scorer.schema))
                for summary in _overlapped(scorer, scorer.slices(chain(first, batches)), writer, threads):
                    total.add(summary)
                    progress(total.rows, table.share_read)
                writer.finish()
            except BaseException:
                writer.abandon()
                raise
        total.notes = table.notes + scorer.kept.notes
    return total


def _no_rows(table: Table) -> Batch:
    """With the file's own types, so that an empty part's scores have the same columns as the others'."""
    typed = {field.name: field for field in table.schema or ()}
    schema = pa.schema(typed.get(name, pa.field(name, pa.string())) for name in table.names)
    return Batch(with_pandas_types(pa.table([pa.nulls(0, kind) for kind in schema.types], schema=schema)))


class _Scorer:
    def __init__(self, model: Model, plan: ScoringPlan, kept: Sequence[str], first: Batch) -> None:
        self._model, self._plan = model, plan
        answers = self._answers(Batch(first.cells.slice(0, 0))).schema
        self.kept = KeptColumns(plan.keep, kept, first.cells, answers.names, plan.format)
        self.schema = pa.schema([*self.kept.fields, *answers])

    def slices(self, batches: Iterator[Batch]) -> Iterator[tuple[Batch, int]]:
        """Pieces whose work and output are bounded, each with its first row's number."""
        size = rows_at_once(self._model, self._plan.options, _RUNS_AT_ONCE, _VALUES_AT_ONCE)
        size = min(size, _VALUES_AT_ONCE // len(self.schema) + 1)
        done = 0
        for batch in batches:
            for start in range(0, len(batch), size):
                yield batch.slice(start, size), done + start
            done += len(batch)

    def score(self, batch: Batch, start: int, writer: FileWriter) -> tuple[Any, Summary]:
        answers = self._answers(batch)
        columns = [*self.kept.of(batch.cells), *answers.columns]
        encoded, escaped = writer.encode(pa.table(columns, names=self.schema.names))
        (warnings, first_warning), (errors, first_error) = (
            _count_and_first(answers[n], start) for n in ("warning", "error")
        )
        return encoded, Summary(len(batch), warnings, errors, escaped, first_warning, first_error)

    def _answers(self, batch: Batch) -> pa.Table:
        coded = code_batch(batch, self._model.coder, allow_absent=self._plan.allow_absent)
        return result_table(self._model.predict_coded(coded, self._plan.options), self._plan.reasons)


def _count_and_first(messages: pa.ChunkedArray, start: int) -> tuple[int, str | None]:
    """How many rows have a message, and the first one."""
    count = len(messages) - messages.null_count
    if not count:
        return 0, None
    row = int(messages.is_valid().to_numpy().argmax())
    return count, f"row {start + row} (from 0): {messages[row].as_py()}"


def _overlapped(
    scorer: _Scorer, slices: Iterator[tuple[Batch, int]], writer: FileWriter, threads: int
) -> Iterator[Summary]:
    """Scores and writes the slices in order, with only a few in memory at once."""
    failed = False

    def write(scored: Future[tuple[Any, Summary]]) -> Summary:
        nonlocal failed
        if failed:  # a stream must not go on after a gap
            return Summary()
        failed = True
        encoded, summary = scored.result()
        writer.write(encoded)
        failed = False
        return summary

    running, writing = (
        ThreadPoolExecutor(threads, "glasswood-score"),
        ThreadPoolExecutor(1, "glasswood-write"),
    )
    under_way: deque[Future[Summary]] = deque()
    try:
        for batch, start in slices:
            under_way.append(writing.submit(write, running.submit(scorer.score, batch, start, writer)))
            while len(under_way) > threads + 1 or (under_way and under_way[0].done()):
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()
    finally:
        running.shutdown(cancel_futures=True)
        writing.shutdown(cancel_futures=True)
