"""The output files of a training run, and the lock that protects them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from rts_arena.agents.checkpoint import SUFFIX
from rts_arena.common.errors import UserError
from rts_arena.common.files import backup_file, check_writable, open_atomically


class RunFiles:
    """The checkpoint, and the files beside it that have the same stem."""

    def __init__(self, checkpoint_path: Path) -> None:
        self.checkpoint_path = checkpoint_path
        self.resume_path = checkpoint_path.with_suffix(".resume")
        self.metrics_path = checkpoint_path.with_suffix(".csv")
        self.plot_path = checkpoint_path.with_suffix(".png")
        self.tensorboard_directory = checkpoint_path.with_suffix(".tensorboard")
        self.belong_to_run = False
        """Whether the files at these paths were written or resumed by this run."""

    def write_checkpoint(self, checkpoint_data: bytes, resume_data: bytes) -> None:
        """Write the checkpoint and the resume file. The first call backs up another run's files."""
        # Flush both files before any backup, so that a full disk leaves the old files in place.
        with open_atomically(self.checkpoint_path) as checkpoint_file:
            checkpoint_file.write(checkpoint_data)
            checkpoint_file.flush()
            with open_atomically(self.resume_path) as resume_file:
                resume_file.write(resume_data)
                resume_file.flush()
                if not self.belong_to_run:
                    self._backup_files()
                    self.belong_to_run = True

    def _backup_files(self) -> None:
        for path in (self.checkpoint_path, self.metrics_path, self.plot_path, self.resume_path):
            backup_file(path)


@contextmanager
def lock_checkpoint_path(path: Path) -> Iterator[None]:
    """Validate `path` and lock it, so that two runs cannot overwrite each other's checkpoint."""
    if path.suffix.lower() != SUFFIX:
        raise UserError(f"--out must end in {SUFFIX}, got {path}", value=path)
    check_writable(path)
    lock_path = path.with_suffix(".lock")
    lock = FileLock(lock_path, blocking=False)
    try:
        lock.acquire()
    except Timeout as error:
        raise UserError(
            f"another run is writing {path}; choose another --out", value=path
        ) from error
    try:
        yield
    finally:
        with suppress(OSError):  # On Windows this fails, and `release` deletes the file.
            lock_path.unlink()
        lock.release()
