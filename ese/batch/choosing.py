"""From files and folders to jobs, no two of which write one file, and none of which writes an input."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath
from typing import NamedTuple

import xxhash

from ese.batch.results import FileResult
from ese.errors import Error, FileError, UsageError
from ese.storage.files import Version, explain, file_errors, is_file, is_folder, real_path
from ese.storage.names import check_not_url, descriptor_named, joined
from ese.storage.streams import check_not_source
from ese.text import StrPath, shown
from ese.walking import SUFFIX, Found, Paths, Skip, has_suffix, is_encrypted, listed, walk


class FileJob(NamedTuple):
    file: str
    version: Version | None  # of the file, before any of it was read
    output: str | None
    real_file: str  # with all links resolved
    real_output: str | None


class Naming(NamedTuple):
    """Which of a folder's files a command passes over, and what it calls their outputs."""

    skip_reason: Callable[[str], Skip | None]
    output_of: Callable[[str], str] | None


def encrypted_name(file: str) -> str:
    return file + SUFFIX


def decrypted_name(file: str) -> str:
    if not has_suffix(file):
        raise UsageError(f"{shown(file)} does not end in {SUFFIX}; name the output with -o")
    return file[: -len(SUFFIX)]


def _if_encrypted(file: str) -> Skip | None:
    return Skip.ENCRYPTED if is_encrypted(file) else None


def _unless_encrypted(file: str) -> Skip | None:
    return None if has_suffix(file) else Skip.NOT_ENCRYPTED


ENCRYPTING = Naming(_if_encrypted, encrypted_name)
_MIRRORING = Naming(lambda file: None, encrypted_name)
DECRYPTING = Naming(_unless_encrypted, decrypted_name)
VERIFYING = Naming(_unless_encrypted, None)


class FileChooser:
    """Yields a job for each file, or the result of one that needs or allows none."""

    def __init__(
        self,
        paths: Paths,
        naming: Naming,
        recursive: bool,
        output_dir: StrPath | None = None,
        output: StrPath | None = None,
        finished: Callable[[FileJob], Skip | None] | None = None,
    ) -> None:
        self._paths = listed(paths)
        self._recursive = recursive
        self._output_dir = None if output_dir is None else os.fspath(output_dir)
        if self._output_dir == "":  # as from a shell variable that is not set
            raise UsageError("the output folder's name is empty; name one, or . for this folder")
        if output_dir is not None:
            check_not_url(output_dir)
        if output is not None and (len(self._paths) != 1 or recursive or output_dir is not None):
            raise UsageError("output names the output of one file; for more, give output_dir alone")
        self._output = None if output is None else os.fspath(output)
        self._finished = finished
        self._needs_containers = naming is not ENCRYPTING
        # Beside their sources, containers are earlier outputs. A mirror without them would lose data.
        apart = all(real_path(self._mirror(path)) != real_path(path) for path in self._paths)
        self._naming = _MIRRORING if naming is ENCRYPTING and apart else naming
        self._named = set(map(real_path, self._paths))
        folder = None if output_dir is None else real_path(output_dir)
        self._output_folder = None if folder in self._named else folder  # which the walk leaves out
        self._claimed: dict[int, int] = {}  # from each output to its input, as digests to save memory

    def __iter__(self) -> Iterator[FileJob | FileResult]:
        found = False
        for item in self._items():
            found = found or isinstance(item, FileJob) or item.skipped in (None, Skip.FINISHED)
            yield item
        if self._needs_containers and self._paths and not found:  # or an unmounted archive would verify
            names = ", ".join(map(shown, self._paths[:3])) + ", ..." * (len(self._paths) > 3)
            error = FileError(f"there is no file named *{SUFFIX} in {names}; check the path")
            yield FileResult(self._paths[0], error=error)

    def _items(self) -> Iterator[FileJob | FileResult]:
        for path in self._paths:
            if self._recursive and is_folder(path):
                yield from self._folder(path)
            else:
                yield _or_failure(path, self._output, self._named_file, path)

    def input_bytes(self) -> int:
        return sum(job.version.size for job in self if isinstance(job, FileJob) and job.version)

    def _mirror(self, path: str) -> str:
        """Where a named file or folder stands among the outputs."""
        if self._output_dir is None:
            return path
        if len(self._paths) == 1 and is_folder(path):
            return joined(self._output_dir)
        with file_errors(path, "find"):
            return joined(self._output_dir, Path(os.path.normpath(Path(path).absolute())).name)

    def _named_file(self, file: str) -> FileJob | FileResult:
        version = _version(file)
        if (output := self._output) is not None:
            check_not_source(output, version)
        # A pattern that is typed again also matches the outputs of the first run.
        elif self._finished and version and (skip := self._naming.skip_reason(file)):
            return FileResult(file, skipped=skip)
        elif self._naming.output_of:
            output = self._naming.output_of(file)
            if self._output_dir is not None:
                output = joined(self._output_dir, Path(output).name)
            if descriptor_named(output):
                raise UsageError(f"{shown(output)} stands for an open descriptor; to write there, use -o")
        job = FileJob(file, version, output, real_path(file), output and real_path(output))
        return _or_failure(file, output, self._claim, job)

    def _folder(self, top: str) -> Iterator[FileJob | FileResult]:
        real_top, mirror = real_path(top), self._mirror(top)
        real_mirror = real_path(mirror)

        def within(folder: str, path: str) -> str:
            return folder.rstrip(os.sep) + os.sep + path[len(top) :].lstrip(os.sep)

        def is_output(folder: str) -> bool:
            return within(real_top, folder) == self._output_folder

        def job_for(found: Found) -> FileJob | FileResult:
            file = found.path
            if skip := found.skip or self._naming.skip_reason(file):
                return FileResult(file, skipped=skip)
            output = real_output = None
            if output_of := self._naming.output_of:
                output, real_output = output_of(within(mirror, file)), output_of(within(real_mirror, file))
                _check_plain(output, real_output)
            job = FileJob(file, _version(file), output, within(real_top, file), real_output)
            return _or_failure(file, output, self._claim, job)

        for found in walk(top, skip_pools=not self._needs_containers, is_output=is_output):
            if isinstance(found, OSError):
                yield _unreadable(found.filename, found)
            else:
                yield _or_failure(found.path, None, job_for, found)

    def _claim(self, job: FileJob) -> FileJob | FileResult:
        if job.output is None or job.real_output is None:
            return job
        source, target = _digest(job.real_file), _digest(job.real_output)
        if source in self._claimed or self._claimed.get(target) == source:
            return FileResult(job.file, job.output, skipped=Skip.REPEATED)
        if target in self._claimed:
            raise UsageError(
                f"{shown(job.file)} and an earlier file would both become {shown(job.output)}; "
                "rename one, or give it another --output-dir"
            )
        try:
            finished = self._finished(job) if self._finished else None
        except FileError:  # whose advice is to replace the output
            self._check_not_input(job)
            raise
        if not finished:
            self._check_not_input(job)
        self._claimed[target] = source
        return FileResult(job.file, job.output, skipped=finished) if finished else job

    def _check_not_input(self, job: FileJob) -> None:
        if self._output is None and self._is_input(str(job.real_output)):
            raise UsageError(
                f"{shown(str(job.output))} is both an input and the output of {shown(job.file)}; "
                "leave one out, or use --output-dir"
            )

    def _is_input(self, real: str) -> bool:
        if real in self._named and not self._finished:
            return True
        if not is_file(real) or self._naming.skip_reason(real):
            return False
        for place in map(str, (real, *PurePath(real).parents)):
            if place in self._named or place == self._output_folder:
                return place in self._named
        return False


def _version(file: str) -> Version | None:
    version = Version.of(Path(file).stat())
    if version is None and is_folder(file):
        raise FileError(f"{shown(file)} is a folder; use -r for the files in it")
    return version


def _check_plain(output: str, real_output: str) -> None:
    """An output that the user did not name is never written through a link, or into a FIFO or device."""
    with file_errors(output, "write"):
        special = Path(output).exists() and not Path(output).is_file()
    if special or real_path(output) != real_output:
        raise FileError(
            f"{shown(output)} is behind a link or is not a regular file; move that out of the way"
        )


def _digest(path: str) -> int:
    return xxhash.xxh3_128_intdigest(os.fsencode(path))


def _unreadable(file: str, error: OSError, output: str | None = None) -> FileResult:
    message = f"cannot read {shown(error.filename or file)}: {explain(error)}"
    return FileResult(file, output, error=FileError(message))


def _or_failure(
    file: str, output: str | None, job_for: Callable[..., FileJob | FileResult], argument: object
) -> FileJob | FileResult:
    try:
        return job_for(argument)
    except OSError as error:
        return _unreadable(file, error, output)
    except Error as error:
        return FileResult(file, output, error=error)
