"""Frame rate and latency of the browser client, in headless Chromium with no GPU."""

import asyncio
import functools
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack, contextmanager
from pathlib import Path

import numpy as np
from commands import RTS_EXECUTABLE
from playwright.sync_api import Browser, Page, sync_playwright
from websockets.asyncio.client import ClientConnection, connect

FRAME_RATE_DURATION_MS = 5000
WINDOW_SIZE = {"width": 1440, "height": 900}
LARGE_GAME_ARGUMENTS = "turtle greedy archer turtle greedy --scenario large.yaml"
LARGE_GAME_SCENARIO = "base: ffa\nmap: crown\noptions: {extra_peasants: 20, start_food: 40}\n"

_COUNT_FRAMES_SCRIPT = """(durationMs) => new Promise((resolve) => {
  const startTime = performance.now();
  let frameCount = 0;
  const countFrame = () => performance.now() - startTime < durationMs
    ? (frameCount++, requestAnimationFrame(countFrame))
    : resolve([1000 * frameCount / durationMs, gameViewport.scene.sprites.size]);
  requestAnimationFrame(countFrame);
})"""
# The latency is from the click to the end of the next frame, which shows the order's marker.
_RECORD_CLICK_LATENCIES_SCRIPT = """() => {
  window.clickLatencies = [];
  gameViewport.canvas.addEventListener("pointerdown", ({timeStamp}) => requestAnimationFrame(
    () => setTimeout(() => clickLatencies.push(performance.now() - timeStamp))));
}"""

_process_resources = ExitStack()


@functools.cache
def _get_browser() -> Browser:
    chromium = _process_resources.enter_context(sync_playwright()).chromium
    offline_flags = [
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    return chromium.launch(executable_path=shutil.which("chromium"), args=offline_flags)


@contextmanager
def _start_play_command(arguments: str) -> Iterator[str]:
    """Run `rts play`, and yield the URL that it prints."""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "large.yaml").write_text(LARGE_GAME_SCENARIO)
        with subprocess.Popen(
            [RTS_EXECUTABLE, "play", *arguments.split(), "--no-browser"],
            cwd=directory,
            env=os.environ | {"RTS_HOME": directory},
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as process:
            try:
                yield process.stdout.readline().split()[-1]
            finally:
                process.terminate()


@contextmanager
def _open_large_game() -> Iterator[Page]:
    """Yield the page of a six-player game with 21 peasants per player, zoomed out."""
    with (
        _start_play_command(LARGE_GAME_ARGUMENTS) as url,
        _get_browser().new_page(viewport=WINDOW_SIZE) as page,
    ):
        page.goto(url)
        page.locator(".dialog").get_by_role("button", name="Start").click()
        for _ in range(5):
            page.keyboard.press("-")
        page.mouse.move(5, 60)  # Drag across the map to select all of the player's units.
        page.mouse.down()
        page.mouse.move(1150, 890)
        page.mouse.up()
        yield page


def measure_frame_rate() -> float:
    with _open_large_game() as page:
        frame_rate, unit_count = page.evaluate(_COUNT_FRAMES_SCRIPT, FRAME_RATE_DURATION_MS)
    assert unit_count >= 100, f"expected at least 100 units, got {unit_count}"
    return float(frame_rate)


def measure_click_latency_ms() -> float:
    """Return the largest latency of 30 right clicks."""
    with _open_large_game() as page:
        page.evaluate(_RECORD_CLICK_LATENCIES_SCRIPT)
        for click_index in range(30):
            page.mouse.click(500 + 5 * click_index, 400, button="right")
            page.wait_for_timeout(70)
        return float(max(page.evaluate("() => clickLatencies")))


def measure_time_to_first_frame_s() -> float:
    with _get_browser().new_page() as page:
        start_time = time.perf_counter()
        with _start_play_command("champion") as url:
            page.goto(url)
            page.wait_for_function("() => window.gameViewport?.scene.frame && gameViewport.scale")
            return time.perf_counter() - start_time


def measure_page_load_s(url: str, selector: str) -> float:
    """Return the time from navigation until `selector` matches and the next frame begins."""
    with _get_browser().new_page(viewport=WINDOW_SIZE) as page:
        start_time = time.perf_counter()
        page.goto(url)
        page.wait_for_function("(selector) => document.querySelector(selector)", arg=selector)
        page.evaluate("() => new Promise(requestAnimationFrame)")
        return time.perf_counter() - start_time


def measure_step_interval_ms(spectator_count: int) -> float:
    """Return the 99th percentile of the time between the frames that a player receives.

    At 8x speed, the nominal duration of a step is 45.8 ms.
    """
    with _start_play_command(f"{LARGE_GAME_ARGUMENTS} --speed 8") as url:
        websocket_url = url.replace("http", "ws").replace("#/game", "live")
        # Playwright may be running an event loop in this thread.
        with ThreadPoolExecutor() as executor:
            coroutine = _record_frame_times(websocket_url, spectator_count)
            frame_times = executor.submit(asyncio.run, coroutine).result()
    return float(1000 * np.quantile(np.diff(frame_times), 0.99))


async def _record_frame_times(player_url: str, spectator_count: int) -> list[float]:
    """Return the arrival times of a player's frames, after the first ten."""
    spectator_url = player_url.partition("&")[0]  # Omit the key that authorizes playing.
    async with AsyncExitStack() as stack:
        player, *spectators = [
            await stack.enter_async_context(connect(url, proxy=None))
            for url in [player_url, *[spectator_url] * spectator_count]
        ]
        tasks = [asyncio.create_task(_discard_messages(spectator)) for spectator in spectators]
        await player.send(json.dumps({"type": "resume"}))
        times_by_tick: dict[int, float] = {}
        while len(times_by_tick) < 120:
            tick = json.loads(await player.recv()).get("tick")
            times_by_tick.setdefault(tick, time.perf_counter())
        assert not any(task.done() for task in tasks), "a spectator was disconnected"
        return list(times_by_tick.values())[10:]


async def _discard_messages(connection: ClientConnection) -> None:
    async for _ in connection:
        pass
