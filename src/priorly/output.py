"""Output files: each is written whole or not at all, and can be locked while it is read and written back."""

import errno
import os
import re
import shutil
import stat
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from priorly.errors import DataError, QuestionError

Name = str | os.PathLike[str]
Content = bytes | Iterable[bytes]
_NUMBER = re.compile(r"[-+][\d.,]+(?:[eE][-+]?\d+)?")
_ENDINGS = {"plot": (".png", ".svg", ".pdf"), "report": (".html", ".htm")}


def resolved(path: Name) -> Path:
    """The file itself, behind any `~` and symbolic links."""
    return Path(os.path.realpath(os.path.expanduser(path)))


def write_file(what: str, path: Name, content: Content) -> None:
    """`what` names the content in the refusal."""
    try:
        with replacement(path, content):
            pass
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise DataError(f"The {what} cannot be written to {path}: {cause}. Choose another place.") from None


def refuse_other(what: str, path: Name, is_ours: Callable[[bytes], bool]) -> None:
    """So that a slip cannot overwrite a table. An earlier file of the same kind is known by its first line."""
    with suppress(OSError):  # Writing will name the cause.
        if os.path.isfile(target := os.path.expanduser(path)):
            with open(target, "rb") as old:
                if (header := old.readline(1_000_000)) and not is_ours(header):
                    raise DataError(f"{path} is there already, and holds no {what}. Choose another name, or remove it.")


def as_text(cell: str) -> str:
    """For a CSV file. A spreadsheet would run a cell that begins like a formula, unless it is a number."""
    is_formula = cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))
    return f"'{cell}" if is_formula and not _NUMBER.fullmatch(cell) else cell


@contextmanager
def replacement(path: Name, content: Content) -> Iterator[None]:
    """The content is on disk when the block begins, and takes the file's place unless the block raises.

    Links are followed, and the file keeps its owner and permissions. A pipe, a device or the standard output has no
    place to take, and is written to when the block ends.
    """
    blocks = [content] if isinstance(content, bytes) else content
    if opener := _stream(os.path.expanduser(path)):
        yield
        with opener() as stream:
            stream.writelines(blocks)
        return
    with _draft(target := resolved(path), blocks) as draft:
        yield
        draft.replace(target)


def replace_all(contents: Mapping[Path, bytes]) -> None:
    """Write every file, or leave every one as it was."""
    with ExitStack() as spares, ExitStack() as undo:
        targets = {resolved(path): content for path, content in contents.items()}
        drafts = {target: spares.enter_context(_draft(target, [content])) for target, content in targets.items()}
        for target, draft in drafts.items():
            old = spares.enter_context(_draft(target, [target.read_bytes()])) if target.exists() else None
            draft.replace(target)
            undo.callback(os.replace, old, target) if old else undo.callback(target.unlink)
        undo.pop_all()


@contextmanager
def locked(path: Name) -> Iterator[None]:
    """Wait for every other process and thread that has locked this file, which need not exist. Blocks may nest.

    The lock is on a file beside it, since a replacement would take a lock on the file itself away.
    """
    from filelock import FileLock

    target = resolved(path)
    marker = target.with_name(f".{target.name[:50]}.priorly-lock")
    lock = FileLock(marker, is_singleton=True)
    target.parent.stat()  # filelock would make a directory that is missing.
    with lock:
        try:
            yield
        finally:
            # filelock tries again if it gets the lock of a removed file. On Windows it removes the file itself.
            if lock.lock_counter == 1 and sys.platform != "win32":
                with suppress(OSError):
                    marker.unlink()


def _stream(path: str) -> Callable[[], BinaryIO] | None:
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return None
    for descriptor in (1, 2):
        with suppress(OSError):
            if status.st_ino and os.path.samestat(status, os.fstat(descriptor)):
                # Opened anew, a redirected output would be emptied, and then overwritten by what is printed next.
                return lambda: open(descriptor, "wb", closefd=False)
    return None if stat.S_ISREG(status.st_mode) else lambda: open(path, "wb")


@contextmanager
def _draft(target: Path, blocks: Iterable[bytes]) -> Iterator[Path]:
    """A complete file that is fit to take the target's place, and is removed if it has not."""
    if (exists := target.exists()) and not (target.is_file() and os.access(target, os.W_OK)):
        code = errno.EISDIR if target.is_dir() else errno.EACCES
        raise OSError(code, os.strerror(code), str(target))
    draft = target.with_name(f".priorly-{uuid.uuid4().hex}")
    try:
        with draft.open("xb") as file:
            if exists:
                status = target.stat()
                for owner in (-1, status.st_uid) if hasattr(os, "chown") else ():
                    with suppress(OSError):  # Only some users may give a file away.
                        os.chown(draft, owner, status.st_gid)
                shutil.copymode(target, draft)
            file.writelines(blocks)
            file.flush()
            os.fsync(file.fileno())
        yield draft
    finally:
        if draft.exists():
            draft.unlink()


def format_of(what: str, path: str | os.PathLike[str]) -> str:
    """Any other ending is refused, so that a slip cannot overwrite a table."""
    *others, last = endings = _ENDINGS[what]
    if (ending := Path(path).suffix.lower()) not in endings:
        raise QuestionError(
            f"A {what}'s name ends in {', '.join(others)} or {last}. {path} does not, and is left alone."
        )
    return ending[1:]
