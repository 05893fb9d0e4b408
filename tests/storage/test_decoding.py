import random

import pytest

from keras_bert.errors import InputError
from keras_bert.storage.decoding import decode, detect_encoding

FRENCH = "Très bon hôtel à côté de la forêt – l’été c’est 5 €.\n"
CHINESE = "房间太小。其他的都一般。\n这个宾馆比较陈旧了，特价的房间也很一般\n"


def decoded(*chunks):
    return "".join(decode(chunks, "file"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("text", [FRENCH, CHINESE + "😀", "plain\n"])
def test_unicode_is_read_without_a_report_wherever_a_chunk_ends(encoding, text, caplog):
    data = (text * 3).encode(encoding)
    for cut in range(len(data) - 8, len(data)):
        assert decoded(data[:cut], data[cut:]) == text * 3
    assert not caplog.text


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", FRENCH),
        ("cp1252", "Das Essen war schön, aber die Straße ist laut. Übel.\n"),
        ("cp1252", "El niño comió mañana, ¿qué tal?\n"),
        ("cp1252", "price £5 or €6\n"),
        ("cp1250", "Zażółć gęślą jaźń, to jest bardzo dobry film i świetna książka.\n"),
        ("cp1251", "Это очень хороший фильм,pos\nУжасная книга, не советую,neg\n"),
        ("gb18030", CHINESE),
        ("cp950", "這間酒店環境和服務態度亦算不錯,但房間空間太小\n"),
        ("cp932", "この映画はとても面白かったです。\n"),
    ],
)
def test_a_legacy_encoding_is_found_and_reported_however_late_it_shows(encoding, text, caplog):
    assert decoded(b"ascii\n", text.encode(encoding)) == "ascii\n" + text
    assert f"reading it as {encoding}" in caplog.text


def test_stray_bytes_in_utf8_spoil_nothing_else_and_are_counted(caplog):
    assert decoded(CHINESE.encode() + b"caf\xe9 \x81 it\x92s") == CHINESE + "café \ufffd it’s"
    assert "read 3 bytes that are not valid utf-8" in caplog.text


def test_utf8_after_one_stray_byte_is_still_utf8():
    assert decoded(b"caf\xe9\n", CHINESE.encode()) == "café\n" + CHINESE


def test_a_nul_does_not_make_text_binary():
    assert decoded(b"fixed width\x00\n") == "fixed width\x00\n"


def test_cut_off_utf16_is_refused():
    with pytest.raises(InputError, match="cut off"):
        decoded(FRENCH.encode("utf-16")[:-1])


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (random.Random(0).randbytes(4000), "binary data"),
        (bytes(1000), "binary data"),
        (b"%PDF-1.7\n", "PDF"),
        (b"PK\x03\x04\x14", "ZIP"),
        (b"PAR1\x15\x04", "Parquet"),
        (b"a.txt".ljust(257, b"\x00") + b"ustar\x00", "tar archive"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_text_is_named(data, kind):
    with pytest.raises(InputError, match=kind):
        detect_encoding(data)
