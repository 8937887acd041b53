"""The limits that Linux control groups put on this process."""

from collections.abc import Iterator

ROOT, MEMBERSHIPS = "/sys/fs/cgroup", "/proc/self/cgroup"


def settings(controller: str, *files: str, root: str = ROOT) -> Iterator[list[int]]:
    """The numbers in `files`, for our group and each above it.

    `controller` is such as "cpu" in version 1 of control groups, and empty in version 2.
    """
    lines = [line.split(":", 2) for line in _read(MEMBERSHIPS).splitlines()]
    paths = [path for _, names, path in lines if controller in names.split(",")]
    parts = paths[0].rstrip("/").split("/") if paths else [""]
    for depth in range(len(parts), 0, -1):
        folder = f"{root}/{controller}{'/'.join(parts[:depth])}"
        words = [word for file in files for word in _read(f"{folder}/{file}").split()]
        if words and all(word.isdecimal() for word in words):  # "max" and -1 are no limit
            yield [int(word) for word in words]


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="surrogateescape") as file:
            return file.read()
    except OSError:
        return ""
