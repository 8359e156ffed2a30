"""The streaming upload parser."""

import io
import itertools
import tracemalloc

import pytest

from pianoscript import InputError
from pianoscript_service.api.multipart import MAX_FIELD_BYTES, MAX_FORM_OVERHEAD_BYTES, UploadParser

CONTENT_TYPE, CLOSING_BOUNDARY = "multipart/form-data; boundary=boundary", b"--boundary--\r\n"


def encode_part(name, content, filename=None):
    parameters = f'name="{name}"; filename="{filename}"' if filename else f'name="{name}"'
    return f"--boundary\r\nContent-Disposition: form-data; {parameters}\r\n\r\n".encode() + content + b"\r\n"


FILE_PART = encode_part("file", b"audio", "a.mp3")


@pytest.mark.parametrize("chunk_size", [1, 2, 7, 64, 4096])
def test_the_result_does_not_depend_on_how_the_body_is_split(chunk_size):
    content = bytes(range(256)) + b"\r\n--boundar\r\n--\r\n"
    parts = [encode_part("title", "Grâce ♭".encode()), encode_part("file", content, "Él; 1.mp3")]
    body = b"".join([*parts, encode_part("key", b""), encode_part("end", b"14"), CLOSING_BOUNDARY])
    parser = UploadParser(CONTENT_TYPE, ["title", "key", "end"], output_file := io.BytesIO())
    for chunk in itertools.batched(body, chunk_size, strict=False):
        parser.write(bytes(chunk))
    assert parser.finalize() == {"title": "Grâce ♭", "end": "14"}
    assert (parser.filename, parser.file_size, output_file.getvalue()) == ("Él; 1.mp3", len(content), content)


def test_memory_does_not_grow_with_the_file(tmp_path):
    chunk = bytes(range(256)) * 256
    with (tmp_path / "upload").open("wb") as output_file:
        parser = UploadParser(CONTENT_TYPE, [], output_file)
        parser.write(encode_part("file", b"").removesuffix(b"\r\n"))
        tracemalloc.start()
        for _ in range(512):
            parser.write(chunk)
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert (tmp_path / "upload").stat().st_size == 512 * len(chunk)
    assert peak_bytes < 16 * len(chunk)


@pytest.mark.parametrize(
    ("body_prefix", "expected_text"),
    [
        pytest.param(encode_part("tilte", b""), "'tilte'.*only these fields: file, title", id="unknown field"),
        pytest.param(encode_part("title", b"x" * (MAX_FIELD_BYTES + 1)), "`title` is longer than", id="long field"),
        pytest.param(encode_part("title", b"\xff") + FILE_PART, "UTF-8", id="encoding"),
        pytest.param(FILE_PART * 2, "one file", id="two files"),
        pytest.param(encode_part("title", b"x") * 2000, "form is longer than", id="many fields"),
        pytest.param(b"x" * (MAX_FORM_OVERHEAD_BYTES + 1), "form is longer than", id="no boundary"),
        pytest.param(b"--boundary\r\nnot a header\r\n", "Send multipart/form-data", id="malformed header"),
    ],
)
def test_an_invalid_body_is_rejected_before_it_ends(body_prefix, expected_text):
    parser = UploadParser(CONTENT_TYPE, ["title"], io.BytesIO())
    with pytest.raises(InputError, match=expected_text):
        parser.write(body_prefix)


@pytest.mark.parametrize(
    "body", [b"", FILE_PART, FILE_PART + encode_part("title", b"x"), encode_part("title", b"x") + CLOSING_BOUNDARY]
)
def test_a_truncated_form_or_one_without_a_file_is_rejected(body):
    parser = UploadParser(CONTENT_TYPE, ["title"], io.BytesIO())
    parser.write(body)
    with pytest.raises(InputError, match="no `file` field, or ends before"):
        parser.finalize()
