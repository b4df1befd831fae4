import sqlite3
from contextlib import closing

import pytest

from rts_arena.common.errors import UserError
from rts_arena.league.store.agents import get_agent, list_agents
from rts_arena.league.store.database import (
    DATABASE_FILE_NAME,
    MIGRATIONS_DIRECTORY,
    Store,
    list_migrations,
)
from rts_arena.league.store.games import get_game_summary
from rts_arena.league.store.placement_queue import enqueue_placement, list_queued_placements
from rts_arena.league.store.tokens import find_entrant_by_token, issue_token
from tests.support.stores import SyntheticMatch, register_fake_agent

LATEST_VERSION = len(list_migrations(MIGRATIONS_DIRECTORY))


@pytest.fixture
def add_migration(tmp_path):
    """Return a function that adds the next migration to a copy of the real ones in `tmp_path`."""
    for script in MIGRATIONS_DIRECTORY.glob("*.sql"):
        script.copy_into(tmp_path)

    def add_migration(sql):
        version = len(list_migrations(tmp_path)) + 1
        (tmp_path / f"{version:04}_test.sql").write_text(sql)

    return add_migration


def test_new_store_has_latest_schema_version(store):
    assert store.get_schema_version() == LATEST_VERSION


def test_store_applies_pending_migrations_in_order(store, add_migration, tmp_path):
    register_fake_agent(store, "existing")
    add_migration("CREATE TABLE teams (name TEXT)  -- a script may end in a comment")
    add_migration("INSERT INTO teams (name) SELECT name FROM agents;")
    for _ in range(2):  # Reopening the store must not apply the migrations again.
        with Store(migrations_directory=tmp_path) as migrated:
            assert migrated.get_schema_version() == LATEST_VERSION + 2
            rows = migrated.fetch_rows("SELECT name FROM teams")
            assert [row["name"] for row in rows] == ["existing"]


def test_failed_migration_is_rolled_back(store, add_migration, tmp_path):
    add_migration("CREATE TABLE teams (name TEXT); INSERT INTO missing VALUES (1);")
    with pytest.raises(sqlite3.OperationalError):
        Store(migrations_directory=tmp_path)
    assert store.get_schema_version() == LATEST_VERSION
    assert store.fetch_value("SELECT count(*) FROM sqlite_schema WHERE name = 'teams'") == 0


def test_list_migrations_rejects_gap_in_numbering(tmp_path):
    (tmp_path / "0003_gap.sql").touch()
    with pytest.raises(RuntimeError, match="0003_gap"):
        list_migrations(tmp_path)


def test_queries_work_after_migration_adds_column_to_every_table(store, add_migration, tmp_path):
    tables = store.fetch_rows("SELECT name FROM sqlite_schema WHERE type = 'table'")
    add_migration("".join(f"ALTER TABLE {name} ADD COLUMN extra TEXT;" for (name,) in tables))
    with Store(migrations_directory=tmp_path) as migrated:
        match = SyntheticMatch(migrated)
        game_ids = match.insert_rounds([match.build_round()])
        enqueue_placement(migrated, match.agent.id, match.scenario_id)
        assert match.get_rating().games == 2
        assert get_game_summary(migrated, game_ids[0]).result == "agent won"
        assert list_queued_placements(migrated) == [(match.agent.id, match.scenario_id)]
        assert find_entrant_by_token(migrated, issue_token(migrated, "entrant")) == "entrant"


def test_store_rejects_newer_schema(store):
    with closing(sqlite3.connect(store.directory / DATABASE_FILE_NAME)) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(UserError) as error_info:
        Store()
    assert error_info.value.value == 99


def test_store_rejects_corrupt_database(home):
    (home / "league").mkdir()
    (home / "league" / DATABASE_FILE_NAME).write_text("not a database, " * 100)
    with pytest.raises(UserError) as error_info:
        Store()
    assert str(home / "league") in str(error_info.value)


def test_begin_write_rolls_back_nested_writes_on_error(store):
    def register_then_fail():
        with store.begin_write():
            register_fake_agent(store, "temporary")
            get_agent(store, "missing")

    with pytest.raises(UserError):
        register_then_fail()
    assert list_agents(store) == []


def test_acquire_lock_is_exclusive_until_released(store):
    with store.acquire_lock("job") as first, store.acquire_lock("job", timeout_s=0) as second:
        assert first
        assert not second
    with store.acquire_lock("job", timeout_s=0) as third:
        assert third
