import pytest

from glasswood.errors import InputError
from glasswood.tables.storage import shown, storage_errors


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("s3://KEY:se/cr+et@bucket/m?region=x", "s3://bucket/m"),
        ("https://ann:p@ss@host/a.csv", "https://host/a.csv"),
        ("zip://a.csv::https://ann:pass@host/b.zip", "zip://a.csv::https://host/b.zip"),
        ("http://host:8000/ann@work/a.csv", None),
        ("http://[::1]:8000/ann@work/a.csv", None),
        ("zip://a.csv::s3://bucket/ann@work.zip", None),
        ("file://C:/ann@work/a.csv", None),
    ],
)
def test_a_url_is_shown_without_its_secrets_and_with_all_of_its_path(url, expected):
    assert shown(url) == (expected or url)


def test_a_drivers_complaint_loses_the_secrets_of_its_urls():
    with pytest.raises(InputError) as raised, storage_errors("read it"):
        raise OSError("403 for https://ann:hunter2@host/a?signature=hunter2 after 3 tries")
    assert str(raised.value) == "cannot read it: 403 for https://host/a after 3 tries"
