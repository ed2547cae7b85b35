"""Fetch the raw files, and accept only those with the right checksum."""

import hashlib
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path
from typing import Literal

import yaml

from expect_recourse.io.atomic import atomic_path
from expect_recourse.paper.workflow.job import InputError
from expect_recourse.settings import Settings

Route = Literal["archive", "publisher"]
RETRY_PAUSES = (1.0, 4.0)
"""In seconds, for a publisher's address. pip retries by itself."""
_FINAL_STATUSES = (401, 403, 404, 410)
_TIMEOUT_SECONDS = 60


class Archive(Settings):
    """A wheel that carries raw files. It is read as a zip file, never installed."""

    requirement: str
    sha256: str


class Source(Settings):
    sha256: str
    archive: Archive | None = None
    member: str | None = None
    url: str | None = None
    needs_login: bool = False


class Sources(Settings):
    """The contents of data/sources.yaml."""

    archives: dict[str, Archive]
    files: dict[str, Source]
    datasets: dict[str, dict[Route, list[str]]]

    @classmethod
    def load(cls, path: Path) -> "Sources":
        return cls(**yaml.safe_load(path.read_text(encoding="utf-8")))


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_raw_file(path: Path, sha256: str) -> None:
    if checksum(path) != sha256:
        raise InputError(
            f"{path} is truncated or changed: its SHA-256 is not {sha256}. "
            "Delete it and run again to fetch a fresh copy."
        )


def fetch(path: Path, source: Source, route: Route, wheels: Path) -> None:
    """Leave the right file at `path`, or raise and leave `path` as it was."""
    if path.exists():
        check_raw_file(path, source.sha256)
        return
    with atomic_path(path) as scratch:
        try:
            if route == "archive" and source.archive and source.member:
                with zipfile.ZipFile(_wheel(source.archive, wheels)) as wheel:
                    scratch.write_bytes(wheel.read(source.member))
            else:
                _from_publisher(source, scratch)
            if checksum(scratch) != source.sha256:
                raise OSError("what arrived has the wrong checksum")
        except OSError as error:
            other = "publisher" if route == "archive" else "archive"
            raise InputError(
                f"Could not fetch {path.name} from the {route}: {error}.\n"
                f"Check the connection and run again, or run with `--config download_from={other}`"
                f", or save the file (SHA-256 {source.sha256}) as {path} yourself."
            ) from error


def _from_publisher(source: Source, path: Path) -> None:
    import pooch  # slow to load, and only this route needs it

    if source.needs_login:
        raise OSError(f"{source.url} needs a login")
    for pause in (*RETRY_PAUSES, None):
        try:
            pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)(source.url, str(path), None)
            return
        except OSError as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            if pause is None or status in _FINAL_STATUSES:
                raise
            time.sleep(pause)


def _wheel(archive: Archive, wheels: Path) -> Path:
    """The wheel, from the user's own pip so that their index and proxy settings apply."""
    path = wheels / f"{archive.requirement.replace('==', '-')}.whl"
    if path.exists() and checksum(path) == archive.sha256:
        return path
    with tempfile.TemporaryDirectory() as folder, atomic_path(path) as scratch:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check"]
        only_the_wheel = ["--no-deps", "--only-binary=:all:", "--ignore-requires-python"]
        command = [*pip, *only_the_wheel, "--dest", folder, archive.requirement]
        if subprocess.run(command, check=False).returncode:
            raise OSError(f"pip could not download {archive.requirement}")
        (downloaded,) = Path(folder).iterdir()
        if checksum(downloaded) != archive.sha256:
            raise OSError(f"the wheel of {archive.requirement} has the wrong checksum")
        scratch.write_bytes(downloaded.read_bytes())
    return path
