import pytest

from gpumatrix._base import UserError, read_text

WESTERN = [
    'title = "Größe"\n',
    "# café\nsix\n",
    'a = "°"',
    "# Müller\u2019s GPUs \u2013 €\n",
    "# señor\n",
    "été à Noël",
    "six==1.16.0",
]
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@pytest.mark.parametrize(
    ("text", "encodings"),
    [
        *((text, [*UNICODE, "cp1252"]) for text in WESTERN),
        ('a = "✓"', UNICODE),
        ('title = "实验室的显卡测试结果和支持的版本"\n', [*UNICODE, "gbk"]),
        ('title = "Видеокарты нашей лаборатории"\n', [*UNICODE, "cp1251"]),
    ],
    ids=ascii,
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, text, encodings):
    for encoding in encodings:
        (tmp_path / "file").write_bytes(text.replace("\n", "\r\n").encode(encoding))
        assert read_text(tmp_path / "file") == text, encoding


@pytest.mark.parametrize("data", [b"\x7fELF\2\1\1\0\0\0", b"PK\3\4\x14\0\0\0\x08\0\x81\xff\x90"], ids=ascii)
def test_a_binary_file_is_refused(tmp_path, data):
    (tmp_path / "file").write_bytes(data)
    with pytest.raises(UserError, match="file: is not a text file"):
        read_text(tmp_path / "file")
