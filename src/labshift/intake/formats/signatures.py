"""What kind of file this is, told by its first bytes once it is unpacked."""

import bz2
import gzip
import hashlib
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Any

from labshift.core.errors import InputError
from labshift.core.names import quoted
from labshift.intake.limits import CHUNK, MOST, refuse_past, refuse_text

_START = 512  # bytes that are enough to tell

_READ = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9]1AY&SY",
    "xz": rb"\xfd7zXZ\0",
    "zip": rb"PK\x03\x04",
    "Excel": rb"\xd0\xcf\x11\xe0",
    "Parquet": rb"PAR1\x15",
    "SPSS": rb"\$FL[23]@",
    "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "SAS": rb"\0{12}\xc2\xea\x81\x60",
    "SAS transport": rb"HEADER RECORD\*{7}LIB",
    "R": rb"(RD[XAB][23]\n)?([XB]\n(\0\0\0[\x02\x03]|[\x02\x03]\0\0\0)|A\n[23]\n\d{6}\n)",
    "AnnData": rb"\x89HDF",
    "GEO": rb'(\xef\xbb\xbf)?"?!(Series|Sample)_\w+"?\t',
}
_AS_CSV = "Export the table as CSV."
_UNPACK = "Unpack it, and name the file or the folder that it holds."
_MEASURE = "Make a table of samples by markers from it, with {}."
_NOT_READ = {
    rb"%PDF-": ("a PDF", "Ask for the table that it was made from, as CSV or Excel."),
    rb"\x80[\x02-\x05]": ("a Python pickle", "A pickle can run code. Save it with to_parquet()."),
    rb"\x93NUMPY": ("a NumPy array", "Save a DataFrame as Parquet."),
    rb"ARROW1|FEA1": ("a Feather file", "Save it with write_parquet() or to_parquet()."),
    rb"MATLAB \d\.\d MAT": ("a MATLAB file", "Save it with writetable(T, 'data.csv')."),
    rb"SQLite format 3": ("an SQLite database", _AS_CSV),
    rb"....Standard (Jet|ACE) DB": ("an Access database", _AS_CSV),
    rb"\xff\xff\0\0": ("a JMP table", _AS_CSV),
    rb".{40}ASCII SPSS PORT": ("an SPSS portable file", "Save it from SPSS as .sav."),
    rb"\*\*COMPRESSED\*\*": ("a SAS CPORT file", "Restore it with PROC CIMPORT, as .sas7bdat."),
    rb"\0{12}\xc2\xea\x81\x63": ("a SAS catalogue of formats", "Name the .sas7bdat file."),
    rb"\x0b\x0e\x0a[\x0c\xc1]": ("an R qs file", "Save it with saveRDS()."),
    rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ]": ("a 7z, RAR or tar archive", _UNPACK),
    rb"\x28\xb5\x2f\xfd": ("a Zstandard file", _UNPACK),
    rb"FCS\d\.\d  ": ("a flow cytometry file", _MEASURE.format("your gating software")),
    rb"\[CEL\]|@\0\0\0\x04\0\0\0": ("an Affymetrix CEL file", _MEASURE.format("oligo::rma()")),
    rb"IDAT[\x01\x03]": ("an Illumina IDAT file", _MEASURE.format("minfi or limma")),
    rb"BAM\x01": ("a BAM file", _MEASURE.format("featureCounts")),
    rb"##fileformat=VCF": ("a VCF file", _MEASURE.format("plink --recode A")),
    rb"%%MatrixMarket": ("a Matrix Market file", "Save it as .h5ad."),
    rb"\^(DATABASE|SERIES) =": ("a GEO SOFT file", "Download the series matrix instead."),
    rb'\s*(\[\s*)?\{\s*"': ("a JSON file", f"{_AS_CSV} For BIOM, use biom convert --to-tsv."),
    rb"(?i)\s*<(\?xml|!doctype|html|table)": ("a web page or XML", "Save it as .xlsx or CSV."),
}
_ZIPPED = {
    r"word/document\.xml": ("a Word document", "Paste its table into a workbook."),
    r"Index/Document\.iwa": ("an Apple Numbers file", "Export it as Excel or CSV."),
    r".*/provenance/metadata\.yaml": (
        "a QIIME 2 artifact",
        "Use qiime tools export, and then biom convert --to-tsv.",
    ),
}
_OPENERS: dict[str, Callable[..., Any]] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_FAULTS = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_MOST_LAYERS = 3  # as in a zip of an .rds, which R has compressed already


def _kind_of(start: bytes, name: str) -> str:
    """The kind's name, or 'text'. A kind that is known but not read is refused."""
    for kind, signature in _READ.items():
        if re.match(signature, start, re.S):
            return kind
    for signature, (what, remedy) in _NOT_READ.items():
        if re.match(signature, start, re.S):
            raise not_read(name, what, remedy)
    return "text"


def not_read(name: str, what: str, remedy: str) -> InputError:
    return InputError(f"{name} is {what}, and labshift does not read those. {remedy}")


def damaged(name: str, kind: str, error: Exception) -> InputError:
    return InputError(
        f"{name} cannot be opened as {kind} ({error}). "
        "If it is damaged or has a password, copy or export it again."
    )


def unpacked(path: Path) -> tuple[io.BytesIO, str, str]:
    """The content, its kind, and the checksum of the file as it lies."""
    data, name = _read(path), path.name
    checksum = hashlib.sha256(data).hexdigest()
    for _ in range(_MOST_LAYERS):
        kind, file = _kind_of(data[:_START], name), io.BytesIO(data)
        if kind != "zip" and kind not in _OPENERS:
            return file, kind, checksum
        try:
            stream = _only_member(file, name) if kind == "zip" else _OPENERS[kind](file)
            if stream is None:
                return file, "Excel", checksum
            data = _within_limits(stream, name)
        except _FAULTS as error:
            raise damaged(name, "a workbook or zip" if kind == "zip" else kind, error) from error
    raise InputError(f"{name} is compressed several times over. Unpack it first.")


def _read(path: Path) -> bytes:
    try:
        refuse_past("bytes", path.stat().st_size, path.name)
        with path.open("rb") as file:
            # A pipe has no size to check beforehand.
            data = file.read() if path.is_file() else file.read(MOST["bytes"] + 1)
    except FileNotFoundError:
        raise InputError(f"There is no file '{path}'. Check its name and folder.") from None
    except OSError as error:
        raise InputError(f"'{path}' cannot be read: {error.strerror}. Name a data file.") from error
    refuse_past("bytes", len(data), path.name)
    return data


def _only_member(file: io.BytesIO, name: str) -> IO[bytes] | None:
    """The one file in a zip archive, or None if the archive is a workbook."""
    archive = zipfile.ZipFile(file)
    if _WORKBOOK_PARTS & set(archive.namelist()):
        return None
    for pattern, (what, remedy) in _ZIPPED.items():
        if any(re.fullmatch(pattern, member) for member in archive.namelist()):
            raise not_read(name, what, remedy)
    members = [m for m in archive.namelist() if m[-1] != "/" and Path(m).name[:1] != "."]
    if len(members) != 1:
        raise InputError(
            f"{name} holds {len(members)} files ({quoted(members, 4)}). Unpack it, and name one "
            "of them, or their folder if each is a site."
        )
    refuse_past("bytes", archive.getinfo(members[0]).file_size, name)
    return archive.open(members[0])


def _within_limits(stream: IO[bytes], name: str) -> bytes:
    """Measured first and kept only then, since a small file can unpack to any size."""
    chunks = iter(partial(stream.read, CHUNK), b"")
    kind = _kind_of(stream.read(_START), name)
    stream.seek(0)
    if kind in ("text", "GEO"):
        refuse_text(chunks, name)
    for _ in chunks:
        refuse_past("bytes", stream.tell(), name)
    size = stream.tell()
    stream.seek(0)
    return stream.read(size)
