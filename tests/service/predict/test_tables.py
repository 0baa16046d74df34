import pytest

import glasswood
from glasswood.tables.dialect import Dialect
from service.predict.request import TableRequest
from service.predict.tables import code_table


def test_a_table_of_far_too_many_short_lines_is_refused_after_few_are_read(models, monkeypatch):
    model, rows, n_read = glasswood.load(models / "penguins"), Dialect.rows, 0

    def counted(*arguments):
        nonlocal n_read
        for row in rows(*arguments):
            n_read += 1
            yield row

    monkeypatch.setattr(Dialect, "rows", counted)
    body = ",".join(model.columns).encode() + b"\n" + b"a\n" * 15_000_000
    with pytest.raises(glasswood.InputError) as refused:
        code_table(body, TableRequest(), model, 32 << 20, 100_000)
    assert refused.value.details[0]["code"] == "too_many_rows"
    assert 100_000 < n_read < 110_000
