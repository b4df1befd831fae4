"""A fault injection test: 20,000 games on a server whose processes are killed and suspended.

`python benchmarks/chaos.py [SEED]` prints the results, and exits with status 1 if a game was lost,
duplicated or wrongly forfeited. It needs Linux, and takes a few minutes.
"""

import itertools
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

from commands import RTS_EXECUTABLE
from ports import find_free_port

from rts_arena.arena import ArenaClient, LocalArena, Plan
from rts_arena.arena.grpc.client import ArenaUnavailableError

GAMES_PER_PAIRING = 2000
SERVER_KILL_COUNT = 5
VERIFIED_REPLAY_COUNT = 1000
EXAMPLE_BOT_PATH = Path(__file__).parent.parent / "examples/guard.py"

# `ddqn` and `gadt` run in the arena's checkpoint server, whose faults must not cause forfeits.
# `guard` is the example bot, which connects to the server and receives no faults.
# `victim` is an agent service that receives faults and is restarted. Only it may forfeit.
AGENTS = ["ddqn", "gadt", "random", "guard", "victim"]


def start_command(stack: ExitStack, *arguments: object) -> subprocess.Popen[bytes]:
    """Start `rts`, and wait for its first line of output. Closing `stack` kills it."""
    command = [RTS_EXECUTABLE, *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    stack.enter_context(process)
    stack.callback(process.kill)
    process.stdout.readline()
    return process


def get_resident_memory_mb(pid: int) -> float:
    page_count = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return page_count * os.sysconf("SC_PAGESIZE") / 1e6


def list_child_pids(pid: int) -> list[int]:
    output = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout
    return [int(child_pid) for child_pid in output.split()]


def inject_fault(pid: int, rng: random.Random) -> str:
    """Kill the process, or suspend it for 1 to 10 s, which may exceed the time control."""
    fault = rng.choice(["killed", "suspended"])
    os.kill(pid, signal.SIGKILL if fault == "killed" else signal.SIGSTOP)

    def resume_process() -> None:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)

    if fault == "suspended":
        threading.Timer(rng.uniform(1, 10), resume_process).start()
    return fault


def verify_stored_games(planned_count: int, rng: random.Random) -> tuple[int, bool]:
    """Verify a sample of the replays.

    Returns:
        The number of stored games, and whether every planned game is stored exactly once.
    """
    with LocalArena() as arena:
        rows = arena.store.fetch_rows(
            "SELECT pairing, number, id FROM games "
            "WHERE tournament = (SELECT id FROM tournaments WHERE name = 'chaos')"
        )
        for *_, game_id in rng.sample(rows, VERIFIED_REPLAY_COUNT):
            # Playing a replay to its end checks the hash of its final state.
            list(arena.replay(game_id).scenes(every=10**6))
    pairing_count = planned_count // GAMES_PER_PAIRING
    expected_keys = list(itertools.product(range(pairing_count), range(GAMES_PER_PAIRING)))
    return len(rows), sorted((pairing, number) for pairing, number, _ in rows) == expected_keys


def run_test(stack: ExitStack, rng: random.Random) -> bool:
    """Play the tournament while injecting faults, and return whether the test passed."""
    os.environ["RTS_HOME"] = stack.enter_context(tempfile.TemporaryDirectory())
    server_port, victim_port = find_free_port(), find_free_port()
    server_arguments = "serve", "--web-port", "0", "--port", server_port
    victim_arguments = "agent", "serve", "hunter", "--port", victim_port
    server = start_command(stack, *server_arguments)
    victim = start_command(stack, *victim_arguments)
    start_command(stack, "agent", "connect", f"127.0.0.1:{server_port}", EXAMPLE_BOT_PATH)
    client = stack.enter_context(ArenaClient(f"127.0.0.1:{server_port}"))
    client.register("victim", f"grpc://127.0.0.1:{victim_port}")
    plan = Plan(name="chaos", agents=AGENTS, games=GAMES_PER_PAIRING, concurrent=128)
    planned_count = client.start(plan).planned

    # Kill the server when the number of stored games reaches each of these random thresholds.
    game_counts = range(planned_count // 20, planned_count * 19 // 20)
    kill_thresholds = sorted(rng.sample(game_counts, SERVER_KILL_COUNT))
    fault_counts, reported_count, count_decreased = Counter(), 0, False
    peak_memory_mb = [0.0]  # For each server process.
    start_time = next_fault_time = time.monotonic()
    while True:
        time.sleep(0.2)
        with suppress(ArenaUnavailableError):
            report = next(client.follow("chaos"))
            count_decreased |= report.games < reported_count
            reported_count = report.games
            if not report.is_pending:
                break
        peak_memory_mb[-1] = max(peak_memory_mb[-1], get_resident_memory_mb(server.pid))
        if victim.poll() is not None:
            victim = start_command(stack, *victim_arguments)
        if kill_thresholds and reported_count >= kill_thresholds[0]:
            server.kill()
            server.wait()
            server = start_command(stack, *server_arguments)
            fault_counts["server killed"] += 1
            kill_thresholds.pop(0)
            peak_memory_mb.append(0.0)
        elif time.monotonic() > next_fault_time:
            next_fault_time = time.monotonic() + rng.uniform(2, 12)
            children = [("checkpoint server", pid) for pid in list_child_pids(server.pid)]
            name, pid = rng.choice([("victim", victim.pid), *children])
            with suppress(ProcessLookupError):
                fault_counts[f"{name} {inject_fault(pid, rng)}"] += 1

    game_count, is_complete = verify_stored_games(planned_count, rng)
    is_complete &= not count_decreased
    forfeits = {standing.name: standing.forfeits for standing in report.agents}
    duration_s = time.monotonic() - start_time
    print(f"{game_count:,} games in {duration_s:.0f} s; each stored once: {is_complete}")
    print(f"faults: {dict(sorted(fault_counts.items()))}\nforfeits: {forfeits}")
    print(f"withdrawn: {[standing.name for standing in report.agents if standing.withdrawn]}")
    print("peak megabytes of each server process:", [round(mb) for mb in peak_memory_mb if mb])
    only_victim_forfeited = sum(forfeits.values()) == forfeits["victim"]
    return is_complete and not kill_thresholds and only_victim_forfeited


def main() -> int:
    seed = int(sys.argv[1]) if sys.argv[1:] else 0
    with ExitStack() as stack:
        return 0 if run_test(stack, random.Random(seed)) else 1


if __name__ == "__main__":
    sys.exit(main())
