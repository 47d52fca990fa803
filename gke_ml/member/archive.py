"""Packs a folder of code as git would see it."""

import hashlib
import io
import os
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gke_ml.member.gitignore import Rules
from gke_ml.member.home import bad_input
from gke_ml.spec.problems import listing, printable

MIB = 2**20
LIMIT_BYTES = 100 * MIB
"""It goes through the API server, and into every pod of the job."""
TOP = "code"
"""The archive's one folder. Ray strips a lone folder, and would otherwise strip the user's."""


@dataclass(frozen=True)
class Archive:
    content: bytes
    files: int
    unpacked_bytes: int
    left_out: list[str]
    """Links that lead to a folder, or to nothing that is packed."""

    @property
    def path(self) -> str:
        """In a team's pods. The same code has the same path, so it is stored once."""
        return f"/data/.gke-ml/code/{hashlib.sha256(self.content).hexdigest()}.zip"


def size(count: int) -> str:
    return f"{count / MIB:.1f} MiB" if count >= MIB else f"{count / 1024:.1f} KiB"


def pack(folder: Path) -> Archive:
    if not folder.is_dir():
        raise bad_input(f"--workdir: {printable(str(folder))} is not a folder.")
    root = folder.resolve()
    try:
        entries = list(_walk(root, Rules.above(root)))
        plain = {path for path in entries if not path.is_symlink()}
        # A link could otherwise bring in what is ignored, or a key from outside the folder.
        files = [path for path in entries if Path(os.path.realpath(path)) in plain]
        sizes = {path: path.stat().st_size for path in files}
        _check_size(root, sizes)
        content = _zip(root, files)
    except OSError as error:
        raise bad_input(
            f"--workdir: {printable(str(error.filename), 200)} cannot be read: {error.strerror}. "
            "List it in .gitignore."
        ) from None
    left_out = [_name(root, path) for path in entries if path not in sizes]
    return Archive(content, len(files), sum(sizes.values()), left_out)


def _name(root: Path, path: Path) -> str:
    return path.relative_to(root).as_posix()


def _walk(folder: Path, rules: Rules) -> Iterator[Path]:
    rules = rules.plus(folder)
    for path in sorted(folder.iterdir()):
        is_folder = path.is_dir() and not path.is_symlink()
        if path.name == ".git" or rules.ignore(path, is_folder=is_folder):
            continue
        if is_folder:
            yield from _walk(path, rules)
        elif path.is_symlink() or path.is_file():
            yield path


def _check_size(root: Path, sizes: dict[Path, int]) -> None:
    if (total := sum(sizes.values())) <= LIMIT_BYTES:
        return
    by_entry: Counter[str] = Counter()
    for path, count in sizes.items():
        by_entry[path.relative_to(root).parts[0]] += count
    largest = (f"{printable(name)} ({size(count)})" for name, count in by_entry.most_common(3))
    raise bad_input(
        f"--workdir: the folder holds {size(total)}, and the limit is {size(LIMIT_BYTES)}. The "
        f"largest parts are {listing(largest, 'and')}. List what is not code in .gitignore, and "
        "keep data in /data."
    )


def _zip(root: Path, files: Sequence[Path]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path in files:
            name = _name(root, path)
            if name != name.encode(errors="replace").decode():
                raise bad_input(f"--workdir: the name {printable(name)} is not UTF-8. Rename it.")
            # With no time and no owner, so that the same code gives the same bytes.
            entry = zipfile.ZipInfo(f"{TOP}/{name}")
            entry.external_attr = (0o100755 if path.stat().st_mode & 0o100 else 0o100644) << 16
            archive.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED)
    return packed.getvalue()
