import pytest

from ese.errors import UsageError
from ese.text import format_size, parse_size


@pytest.mark.parametrize(
    ("text", "size"),
    [
        (7, 7),
        ("0", 0),
        ("12B", 12),
        ("512M", 2**29),
        ("512MiB", 2**29),
        (" 512 mb ", 2**29),
        ("1g", 2**30),
        ("1.5Ki", 1536),
        ("2T", 2**41),
    ],
)
def test_parse(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize(
    "text", ["", "M", "-1", -1, "1.5", "1e9", "1X", "1iB", "1,5M", "9" * 5000, 1.5, True, None]
)
def test_bad_size(text):
    with pytest.raises(UsageError, match="not a size"):
        parse_size(text)


@pytest.mark.parametrize(
    ("size", "text"),
    [(0, "0 B"), (1023, "1023 B"), (1536, "1.5 KiB"), (2**20 - 1, "1.0 MiB"), (2**50, "1024.0 TiB")],
)
def test_format(size, text):
    assert format_size(size) == text
