"""A project's files as they were at a git revision."""

import os
import subprocess
from pathlib import Path

from gke_ml.spec.document import Document, parse_document
from gke_ml.spec.project import Project, find_project, project_of, read_if_there, stack_name


class SourceError(Exception):
    """The command was asked for something that is not there. The message has the fix."""


class Revision:
    def __init__(self, revision: str, folder: Path) -> None:
        """`folder` is anywhere in the repository."""
        self._root = folder
        commit = self._git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        if not commit:
            raise SourceError(
                f"git finds no revision {revision} for {folder}. Fetch it, or use --base."
            )
        self._commit = commit.strip()
        self._root = Path(os.fsdecode(self._git("rev-parse", "--show-toplevel")).removesuffix("\n"))

    def read(self, file: Path) -> Document | None:
        """A file outside the repository is taken as it is now."""
        path = file.parent.resolve() / file.name
        if not path.is_relative_to(self._root):
            return read_if_there(file)
        name = b"%s:%s\n" % (self._commit, os.fsencode(path.relative_to(self._root).as_posix()))
        answer = self._git("cat-file", "--batch", "--follow-symlinks", given=name)
        header, _, content = answer.partition(b"\n")
        if header.startswith(b"symlink "):  # it leads out of the repository
            return read_if_there(file)
        return parse_document(content[:-1]) if header.split()[-2:-1] == [b"blob"] else None

    def stack(self, file: Path) -> tuple[Document | None, Project | None]:
        """A stack's file and its project. The stack is the same if `stackConfigDir` has changed."""
        project = project_of(file, self.read)
        document, name, now = self.read(file), stack_name(file), project_of(file)
        if name and now and now.holds(file):
            project = find_project(now.file.parent, self.read)
            document = (project and self.read(project.stack_file(name))) or document
        return document, project

    def changed(self, *pathspecs: str | Path) -> list[Path]:
        """The tracked files that differ now, from the repository's root."""
        options = ("--name-only", "--no-renames", "--no-relative", "-z")
        names = self._git("diff", *options, self._commit.decode(), "--", *map(str, pathspecs))
        return [Path(os.fsdecode(name)) for name in names.split(b"\0") if name]

    def _git(self, *arguments: str, given: bytes = b"") -> bytes:
        """Its output, which is empty if it fails."""
        try:
            result = subprocess.run(
                ["git", *arguments], cwd=self._root, input=given, capture_output=True
            )
        except OSError as error:
            raise SourceError(
                f"Cannot run git in {self._root}: {error.strerror}. Check that git is installed "
                "and the folder exists, or use --base."
            ) from None
        return b"" if result.returncode else result.stdout
