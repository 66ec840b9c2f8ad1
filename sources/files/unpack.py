"""From a file as it was saved to plain UTF-8 text: decompression and decoding."""

import bz2
import gzip
import lzma
import shutil
import zipfile
import zlib
from collections.abc import Callable
from compression import zstd
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import IO, Any

import charset_normalizer

from ...core.errors import InputError
from ..delivery import Delivery
from ..limits import MEBIBYTE, check_expansion
from ..options import Format
from .listing import File, choose_files

_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": lambda raw: gzip.GzipFile(fileobj=raw),
    **{b"BZh%d1AY" % level: bz2.BZ2File for level in range(1, 10)},
    b"\xfd7zXZ": lzma.LZMAFile,
    b"\x28\xb5\x2f\xfd": zstd.ZstdFile,
}
_DAMAGE = (zlib.error, lzma.LZMAError, zstd.ZstdError)
_ENCODINGS = ["utf_16", "utf_32", "cp1252", "cp1250", "cp1251", "cp932", "gbk"]
_EVIDENCE_BYTES = 1 << 16


def decompress(file: File, delivery: Delivery) -> tuple[Path, bool]:
    """The file's uncompressed bytes, and whether they break off early."""
    with (path := Path(file.path)).open("rb") as raw:
        magic = raw.peek(8)[:8]
        opener = next((o for mark, o in _DECOMPRESSORS.items() if magic.startswith(mark)), None)
        if opener is None:
            return path, False
        target = delivery.scratch_file()
        with target.open("wb") as plain:
            stream = opener(raw)
            while True:
                try:
                    block = stream.read1(MEBIBYTE)
                except EOFError:
                    return target, True
                except (OSError, *_DAMAGE) as error:
                    raise damaged(file.label, error) from None
                if not block:
                    return target, False
                plain.write(block)
                check_expansion(file.label, raw.tell(), plain.tell())


def open_zip(file: File) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(file.path)
    except zipfile.BadZipFile as error:
        raise damaged(file.label, error) from None
    # zipfile reads no more than a member declares, so the declared sizes can be trusted.
    unpacked = sum(member.file_size for member in archive.infolist())
    check_expansion(file.label, Path(file.path).stat().st_size, unpacked)
    return archive


def unzip(file: File, format: Format | None, delivery: Delivery) -> list[File]:
    with open_zip(file) as archive:
        members = [File(f"{file.label}/{m.filename}", m.filename) for m in archive.infolist()]
        members = [member for member in members if not member.path.endswith("/")]
        if len(members) > 1:
            members = choose_files(members, format, picky=True)
        extracted = []
        for member in members:
            target = delivery.scratch_file()
            try:
                with archive.open(member.path) as packed, target.open("wb") as plain:
                    shutil.copyfileobj(packed, plain)
            except (zipfile.BadZipFile, RuntimeError, *_DAMAGE) as error:
                raise damaged(member.label, error) from None
            extracted.append(member._replace(path=str(target)))
    return extracted


def detect_encoding(path: Path, file: str, ascii_until: int = 0) -> str:
    """The encoding, judged on the first lines that hold anything but ASCII."""
    with path.open("rb") as raw:
        raw.seek(ascii_until)
        while (block := raw.read(_EVIDENCE_BYTES)) and block.isascii():
            pass
        block += raw.read(_EVIDENCE_BYTES)
    # Whole lines only, lest a character be cut in two. A UTF-16 line end has a second byte.
    end = block.rfind(b"\n") + 1
    end += end > 0 and block.startswith(b"\xff\xfe")
    evidence = block if block[:end].isascii() else block[:end]
    with suppress(UnicodeDecodeError):  # valid UTF-8 is UTF-8
        return "ascii" if evidence.decode().isascii() else "utf_8"
    matches = charset_normalizer.from_bytes(evidence, cp_isolation=_ENCODINGS, threshold=inf)
    ranks = {
        # Code pages that read about equally well go by how common they are.
        name: (match.chaos // 0.1, _ENCODINGS.index(name))
        for match in matches
        for name in match.could_be_from_charset
    }
    if not ranks:
        raise InputError(f"{file} is not text in an encoding that can be told. Pass --encoding.")
    return min(ranks, key=ranks.__getitem__)


def to_utf8(path: Path, encoding: str, file: str, delivery: Delivery) -> Path:
    """The file in UTF-8, with lines that end in a line feed."""
    with path.open("rb") as raw:
        head = raw.read(_EVIDENCE_BYTES)
    returns_only = b"\r" in head[:-1] and b"\n" not in head
    if encoding.replace("-", "_") in ("ascii", "utf_8", "utf_8_sig") and not returns_only:
        return path
    target = delivery.scratch_file()
    try:
        with (
            path.open(encoding=encoding, newline=None if returns_only else "") as text,
            target.open("w", encoding="utf-8", newline="") as plain,
        ):
            shutil.copyfileobj(text, plain)
    except UnicodeError as error:
        raise InputError(
            f"{file} is not {encoding} text throughout ({error}). Pass the right --encoding."
        ) from None
    return target


def damaged(file: str, error: Exception) -> InputError:
    reason = str(error).strip().partition("\n")[0]
    return InputError(
        f"{file} cannot be read ({reason}). If it is still being written, run again later; "
        "otherwise replace it, or name its format with --format."
    )
