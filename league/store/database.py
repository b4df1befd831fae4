"""SQLite connections, transactions, inter-process locks and schema migrations."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from rts_arena.common.closeable import Closeable
from rts_arena.common.errors import UserError
from rts_arena.common.files import create_private_directory, get_data_directory

DATABASE_FILE_NAME = "arena.sqlite"
SCHEMA_PATH = Path(__file__).parent.with_name("schema.sql")
MIGRATIONS_DIRECTORY = SCHEMA_PATH.with_name("migrations")
LOCK_TIMEOUT_S = 0.5
NO_TIMEOUT = -1

_BUSY_TIMEOUT_S = 120
# Hints for the SQLite result codes that indicate a problem on the user's machine.
_ERROR_HINTS = {
    **dict.fromkeys((sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR), "check whether the disk is full"),
    **dict.fromkeys(
        (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM),
        "set RTS_HOME to a writable directory",
    ),
    **dict.fromkeys(
        (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB),
        "restore it from a backup, or set RTS_HOME to create a new store",
    ),
    sqlite3.SQLITE_BUSY: "stop the program that has locked it",
}
_PRIMARY_RESULT_CODE_MASK = 0xFF

type QueryParameters = Sequence[Any] | Mapping[str, Any]


class Store(Closeable):
    """One SQLite database and a directory of checkpoints, shared by threads and processes.

    Args:
        home: The data directory. Defaults to `$RTS_HOME`, or the user's data directory.
        migrations_directory: The directory of the scripts for schema versions 2 and later.
    """

    def __init__(
        self, home: str | Path | None = None, migrations_directory: Path = MIGRATIONS_DIRECTORY
    ) -> None:
        self.home = (Path(home).expanduser() if home else get_data_directory()).absolute()
        # The directory is private because agent addresses in the database can contain tokens.
        self.directory = create_private_directory(self.home / "league")
        self.checkpoint_directory = create_private_directory(self.directory / "checkpoints")
        self._idle_connections: list[sqlite3.Connection] = []
        self._thread_state = threading.local()
        with ExitStack() as cleanup:
            cleanup.callback(self.close)
            self._apply_migrations(list_migrations(migrations_directory))
            cleanup.pop_all()

    @staticmethod
    def exists() -> bool:
        """Return whether the default data directory contains a store."""
        return (get_data_directory() / "league" / DATABASE_FILE_NAME).is_file()

    @contextmanager
    def acquire_lock(self, name: str, timeout_s: float = LOCK_TIMEOUT_S) -> Iterator[bool]:
        """Try to hold the inter-process lock `name`, and yield whether it was acquired.

        The operating system releases the lock if the process dies. With `timeout_s=NO_TIMEOUT`,
        the call blocks until the lock is free.
        """
        lock = FileLock(create_private_directory(self.directory / "locks") / name, timeout_s)
        with ExitStack() as stack:
            try:
                stack.enter_context(lock)
            except Timeout:
                pass
            except OSError as error:
                raise UserError(f"cannot use {self.directory}: {error.strerror}") from error
            yield lock.is_locked

    def begin_read(self) -> AbstractContextManager[sqlite3.Connection]:
        """Open a transaction in which all of this thread's queries see one snapshot."""
        return self._begin_transaction("BEGIN")

    def begin_write(self) -> AbstractContextManager[sqlite3.Connection]:
        """Open an atomic write transaction. A nested call joins the enclosing transaction."""
        return self._begin_transaction("BEGIN IMMEDIATE")

    def fetch_rows(self, query: str, parameters: QueryParameters = ()) -> list[sqlite3.Row]:
        with self._use_connection() as connection:
            return connection.execute(query, parameters).fetchall()

    def fetch_value(self, query: str, parameters: QueryParameters = ()) -> Any:
        """Return the first column of the first row, or None if there are no rows."""
        rows = self.fetch_rows(query, parameters)
        return rows[0][0] if rows else None

    def close(self) -> None:
        while self._idle_connections:
            self._idle_connections.pop().close()

    def get_schema_version(self) -> int:
        return int(self.fetch_value("PRAGMA user_version"))

    def _apply_migrations(self, scripts: Sequence[Path]) -> None:
        """Upgrade the database to version `len(scripts)`, with one transaction per version."""
        if self.get_schema_version() == len(scripts):
            return
        with self.acquire_lock("create", NO_TIMEOUT), self._use_connection() as connection:
            current_version = self.get_schema_version()  # Another process may have migrated it.
            if current_version > len(scripts):
                raise UserError(
                    f"the store in {self.directory} is from a newer version (schema "
                    f"{current_version}, expected at most {len(scripts)}); upgrade rts-arena",
                    value=current_version,
                )
            connection.execute("PRAGMA journal_mode = WAL")
            for version, script in enumerate(scripts[current_version:], current_version + 1):
                connection.executescript(
                    f"BEGIN IMMEDIATE; {script.read_text('utf-8')}\n"
                    f"; PRAGMA user_version = {version}; COMMIT"
                )

    def _open_connection(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.directory / DATABASE_FILE_NAME,
            timeout=_BUSY_TIMEOUT_S,
            isolation_level=None,
            check_same_thread=False,
        )
        connection.row_factory = sqlite3.Row
        with ExitStack() as cleanup:
            cleanup.callback(connection.close)
            connection.execute("PRAGMA synchronous = FULL")  # Commits survive a power failure.
            connection.execute("PRAGMA foreign_keys = ON")
            cleanup.pop_all()
        return connection

    @contextmanager
    def _use_connection(self) -> Iterator[sqlite3.Connection]:
        """Yield this thread's current connection, or else a connection from the pool."""
        if connection := getattr(self._thread_state, "connection", None):
            yield connection
            return
        try:
            try:
                connection = self._idle_connections.pop()
            except IndexError:
                connection = self._open_connection()
            self._thread_state.connection = connection
            try:
                yield connection
            finally:
                self._thread_state.connection = None
                connection.rollback()
                self._idle_connections.append(connection)
        except sqlite3.DatabaseError as error:
            # Errors that the sqlite3 module raises itself have no result code.
            result_code = getattr(error, "sqlite_errorcode", 0) & _PRIMARY_RESULT_CODE_MASK
            if hint := _ERROR_HINTS.get(result_code):
                raise UserError(
                    f"cannot use the store in {self.directory}: {error}; {hint}"
                ) from error
            raise

    @contextmanager
    def _begin_transaction(self, begin_statement: str) -> Iterator[sqlite3.Connection]:
        with self._use_connection() as connection:
            if connection.in_transaction:
                yield connection
                return
            connection.execute(begin_statement)
            yield connection
            connection.commit()


def list_migrations(directory: Path) -> list[Path]:
    """Return the SQL scripts that create schema versions 1, 2 and so on, in that order."""
    scripts = sorted(directory.glob("*.sql"))
    for version, script in enumerate(scripts, 2):
        if not script.name.startswith(f"{version:04}_"):
            raise RuntimeError(f"the name of migration {script} must start with {version:04}_")
    return [SCHEMA_PATH, *scripts]


def iterate_tuples(
    connection: sqlite3.Connection, query: str, parameters: QueryParameters
) -> Iterator[tuple[Any, ...]]:
    """Run `query` and return its rows as plain tuples, which is faster for large results."""
    cursor = connection.cursor()
    cursor.row_factory = None
    return cursor.execute(query, parameters)
