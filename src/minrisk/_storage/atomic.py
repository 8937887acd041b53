"""Replace a file so that a reader, or a crash, finds the old one or the new one whole."""

import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A hidden draft to write to, which takes the place of `path` if all goes well."""
    target = os.path.realpath(path)
    if os.path.exists(target) and not (os.path.isfile(target) or os.path.isdir(target)):
        raise ValueError(
            f"path {os.fspath(path)!r} is a pipe or a device, which save would replace"
        )
    folder, name = os.path.split(target)
    prefix = f".minrisk-{zlib.crc32(os.fsencode(name)):08x}-"
    _remove_abandoned(folder, prefix)
    try:
        old = os.stat(target) if os.path.exists(target) else None
        mode = 0o666 if old is None else 0o600  # private until it has the old file's owner
        with _draft(os.path.join(folder, prefix), mode) as file:
            if old is not None:
                _inherit(file.name, old)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if sys.platform == "win32":  # which cannot rename an open file
                file.close()
            os.replace(file.name, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    with suppress(OSError):  # Windows and some file systems cannot sync a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _draft(prefix: str, mode: int) -> Iterator[BinaryIO]:
    """A new file, which is locked while it is open and removed unless it has been renamed."""
    while True:
        name = prefix + os.urandom(8).hex()
        with ExitStack() as cleanup:
            cleanup.callback(_remove, name)
            file = cleanup.enter_context(
                open(name, "xb", opener=lambda path, flags: os.open(path, flags, mode))
            )
            with suppress(OSError):  # a file system without locks gives nobody else one either
                _lock(file.fileno(), waits=True)
            if os.path.exists(name):  # another save may have removed it before it was locked
                yield file
                return


def _remove_abandoned(folder: str, prefix: str) -> None:
    """Remove the drafts of killed saves. One that is still being written is locked."""
    with suppress(OSError):
        for name in os.listdir(folder):
            if name.startswith(prefix):
                _remove_unless_locked(os.path.join(folder, name))


def _remove_unless_locked(draft: str) -> None:
    if sys.platform == "win32":  # which refuses to remove an open file
        _remove(draft)
        return
    with suppress(OSError):
        flags = os.O_NONBLOCK | os.O_NOFOLLOW
        try:
            descriptor = os.open(draft, os.O_RDWR | flags)  # NFS locks only a file open to write
        except PermissionError:  # the draft of a read-only file is read-only too
            descriptor = os.open(draft, os.O_RDONLY | flags)
        try:
            _lock(descriptor, waits=False)
            os.remove(draft)
        finally:
            os.close(descriptor)


def _lock(descriptor: int, waits: bool) -> None:
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if waits else fcntl.LOCK_NB))


def _remove(path: str) -> None:
    with suppress(OSError):
        os.remove(path)


def _inherit(draft: str, old: os.stat_result) -> None:
    if hasattr(os, "chown"):
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):  # only root may give a file away
                os.chown(draft, owner, group)
    os.chmod(draft, old.st_mode & 0o777)
