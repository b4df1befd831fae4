-- Schema version 1. Later versions are in migrations/.
-- Ids are never reused, and referenced rows are never deleted.

-- An entrant is a user of a shared server, who authenticates with a token and owns agents.
CREATE TABLE tokens (
    entrant TEXT PRIMARY KEY COLLATE NOCASE,
    hash TEXT UNIQUE,  -- SHA-256 of the token; NULL once revoked
    issued_at REAL NOT NULL
);

-- One row per agent version. Only `source`, `turn`, `retired` and `struck` are mutable.
CREATE TABLE agents (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL COLLATE NOCASE,
    version INTEGER NOT NULL,
    kind TEXT NOT NULL,         -- an AgentKind; see store/agents.py
    fingerprint TEXT NOT NULL,  -- a checkpoint's SHA-256, or the version in the agent's handshake
    source TEXT NOT NULL,       -- a built-in agent's name, a file path or an address
    owner TEXT NOT NULL,        -- an entrant's name, or '' for the administrator
    parent INTEGER REFERENCES agents,
    interface TEXT NOT NULL,    -- JSON: the observation type and the action set
    bytes INTEGER NOT NULL,     -- a checkpoint's file size, or 0
    registered_at REAL NOT NULL,
    turn INTEGER NOT NULL,      -- registration order within the name; the highest is the latest
    retired INTEGER NOT NULL DEFAULT 0,  -- soft-deleted: hidden, and unable to play
    struck INTEGER NOT NULL DEFAULT 0,   -- whether its games are excluded from the leaderboards
    UNIQUE (name, version),
    UNIQUE (name, kind, fingerprint)
);
CREATE INDEX agents_by_owner ON agents (owner);
CREATE INDEX agents_by_turn ON agents (name, turn);

-- A board is the set of games behind one leaderboard: a scenario's games or a tournament's games.
CREATE TABLE boards (
    id INTEGER PRIMARY KEY,
    games INTEGER NOT NULL DEFAULT 0,
    edition INTEGER NOT NULL DEFAULT 0  -- revision: incremented by every change to its `tallies`
);

CREATE TABLE scenarios (
    id INTEGER PRIMARY KEY REFERENCES boards,
    label TEXT NOT NULL UNIQUE COLLATE NOCASE,
    hash TEXT NOT NULL UNIQUE,
    description TEXT NOT NULL  -- a ScenarioConfig, as JSON
);

CREATE TABLE tournaments (
    id INTEGER PRIMARY KEY REFERENCES boards,
    name TEXT NOT NULL UNIQUE COLLATE NOCASE,
    owner TEXT NOT NULL,
    scenario INTEGER NOT NULL REFERENCES scenarios,
    plan TEXT NOT NULL,        -- a Plan, as JSON
    planned INTEGER NOT NULL,  -- the number of games in the plan
    served INTEGER NOT NULL,   -- whether a server runs its games
    state TEXT NOT NULL,
    error TEXT NOT NULL DEFAULT '',
    decisions INTEGER NOT NULL DEFAULT 0,
    seconds REAL NOT NULL DEFAULT 0,
    created_at REAL NOT NULL,
    struck INTEGER NOT NULL DEFAULT 0  -- whether its games are excluded from the leaderboard
);
CREATE INDEX tournaments_by_state ON tournaments (state);

-- One row per agent in a tournament.
CREATE TABLE entries (
    tournament INTEGER NOT NULL REFERENCES tournaments,
    position INTEGER NOT NULL,  -- the agent's index in the plan
    agent INTEGER NOT NULL REFERENCES agents,
    fault TEXT,  -- the description of the agent's first fault
    withdrawn INTEGER NOT NULL DEFAULT 0,
    forfeits INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (tournament, position)
) WITHOUT ROWID;
CREATE INDEX entries_with_faults ON entries (agent) WHERE fault IS NOT NULL;

CREATE TABLE games (
    id INTEGER PRIMARY KEY,
    tournament INTEGER NOT NULL REFERENCES tournaments,
    pairing INTEGER NOT NULL,  -- the index of the set of agents within the tournament
    number INTEGER NOT NULL,   -- the index of the game within the pairing
    seed INTEGER NOT NULL,     -- an unsigned 64-bit seed, stored as a signed integer
    ending INTEGER NOT NULL,   -- an Ending: why the game ended
    steps INTEGER NOT NULL,
    seconds REAL NOT NULL,
    played_at REAL NOT NULL,
    final_state BLOB NOT NULL,  -- a hash of the final game state
    moves BLOB NOT NULL,        -- the actions, encoded as in a version 1 replay file
    UNIQUE (tournament, pairing, number)
);

-- One row per seat (player slot) in a game.
CREATE TABLE seats (
    game INTEGER NOT NULL REFERENCES games,
    seat INTEGER NOT NULL,
    agent INTEGER NOT NULL REFERENCES agents,
    outcome INTEGER NOT NULL,
    place INTEGER NOT NULL,    -- rank, from 1; equal for seats eliminated together
    forfeit INTEGER NOT NULL,  -- the Ending that caused a forfeit, or 0
    cut_off INTEGER NOT NULL,  -- whether a connection failure forfeited all the agent's running games
    steps INTEGER NOT NULL,
    thought_s REAL NOT NULL,   -- total decision time
    PRIMARY KEY (game, seat)
) WITHOUT ROWID;
CREATE INDEX seats_by_agent ON seats (agent, game);

-- The queue of agents that are waiting for placement games, which give them a first rating.
CREATE TABLE placements (
    agent INTEGER NOT NULL REFERENCES agents,
    scenario INTEGER NOT NULL REFERENCES scenarios,
    UNIQUE (agent, scenario)
);

-- The last three tables are derived from the games. See store/{aggregates,leaderboards}.py.

-- Deduplication keys of the rounds on each board.
CREATE TABLE marks (
    board INTEGER NOT NULL,
    mark BLOB NOT NULL,
    PRIMARY KEY (board, mark)
) WITHOUT ROWID;

-- Per-pairing statistics. `agents` and `tally` are int64 arrays.
CREATE TABLE tallies (
    board INTEGER NOT NULL,
    agents BLOB NOT NULL,
    tally BLOB NOT NULL,
    PRIMARY KEY (board, agents)
) WITHOUT ROWID;

-- Cached ratings. `stamp` is the cache key.
CREATE TABLE fits (
    board INTEGER PRIMARY KEY,
    stamp TEXT NOT NULL,
    ratings BLOB NOT NULL
);
