"""The browser client in Chromium. Tests use only mouse and keyboard, and never modify the page."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from rts_arena.arena import Plan, Replay
from rts_arena.arena.server import ArenaServer
from rts_arena.game import Activity, Kind
from tests.support.files import write_bot_file, write_file
from tests.support.processes import run_rts_forked, start_rts

CHROMIUM_PATH = shutil.which("chromium") or shutil.which("chromium-browser")
CHROMIUM_ARGUMENTS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    # No host name resolves, so the browser can reach only loopback.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
TIMEOUT_MS = 60_000
SELECT_IDLE_PEASANT_KEY = "d"
FIRST_BUILD_KEY = "q"
"""Produces the first entry of the selected unit's build menu."""
HTML_INJECTION = "<img src=x onerror=alert(1)>"
OPEN_SCENARIO = """
    base: duel
    max_steps: 5000
    map: |
      ............
      .S..........
      ............
      ............
      ............
      G...........
      ..........S.
"""

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not CHROMIUM_PATH, reason="chromium is not on PATH"),
]
expect.set_options(timeout=TIMEOUT_MS)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM_PATH, args=CHROMIUM_ARGUMENTS)


@pytest.fixture
def create_page(browser):
    """Return a page factory. Any console message, page error or dialog fails the test."""
    contexts, errors = [], []

    def create_page(width=1280, height=800, allowed_message=None, **context_options):
        def record_console_message(message):
            if allowed_message is None or allowed_message not in message.text:
                errors.append(message.text)

        viewport = {"width": width, "height": height}
        contexts.append(browser.new_context(viewport=viewport, **context_options))
        page = contexts[-1].new_page()
        page.set_default_timeout(TIMEOUT_MS)
        page.on("console", record_console_message)
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("dialog", lambda dialog: errors.append("an injected script was executed"))
        return page

    yield create_page
    for context in contexts:
        context.close()
    assert errors == []


def click_button(page, name):
    # The top bar also has a Start button, but it is replaced when the bots become ready.
    scope = page.locator(".dialog") if name == "Start" and "#/game" in page.url else page
    scope.get_by_role("button", name=name, exact=True).last.click()


def wait_for_expression(page, expression):
    page.wait_for_function(f"() => {expression}")


def get_screen_position(page, tile_x, tile_y):
    """Return the client coordinates of a tile's center."""
    # The camera is clamped to the map when the next frame is drawn.
    page.evaluate("() => new Promise(requestAnimationFrame)")
    origin, scale = page.evaluate(
        "() => [gameViewport.getMapPosition({clientX: 0, clientY: 0}), gameViewport.scale]"
    )
    return (tile_x + 0.5 - origin["x"]) * scale, (tile_y + 0.5 - origin["y"]) * scale


def build_unit_query(kind):
    """Return a JavaScript expression for the units of `kind` that seat 0 owns."""
    sprites = "[...gameViewport.scene.sprites.values()]"
    return f"{sprites}.filter((unit) => unit.owner === 0 && unit.kind === {kind})"


def check_playback_controls(page):
    """Seek to the end of a replay, step back, and check the clock and the policy chart."""
    clock = page.locator(".playback-bar .clock")
    click_button(page, "Pause")
    seek_bar = page.get_by_label("Step", exact=True).bounding_box()
    page.mouse.click(seek_bar["x"] + seek_bar["width"] - 2, seek_bar["y"] + seek_bar["height"] / 2)
    current_time, end_time = clock.text_content().split(" / ")
    assert end_time != "0:00"
    assert current_time == end_time
    for _ in range(4):
        page.keyboard.press("ArrowLeft")
    assert not clock.text_content().startswith(end_time)
    expect(page.locator(".action-score.taken")).to_have_count(1)


def construct_buildings(page):
    page.mouse.click(*get_screen_position(page, 1, 1))
    is_peasant_idle = f"{build_unit_query(Kind.PEASANT)}[0]?.activity === {Activity.IDLE}"
    for hotkey, kind, tile in (
        ("q", Kind.TOWN_HALL, (3, 1)),
        ("w", Kind.FARM, (0, 3)),
        ("e", Kind.BARRACKS, (7, 1)),
    ):
        page.keyboard.press(SELECT_IDLE_PEASANT_KEY)
        page.keyboard.press(hotkey)
        page.mouse.click(*get_screen_position(page, *tile))
        wait_for_expression(page, f"{build_unit_query(kind)}.length && {is_peasant_idle}")


def check_blocked_site_is_rejected(page):
    page.keyboard.press(SELECT_IDLE_PEASANT_KEY)
    page.keyboard.press(FIRST_BUILD_KEY)
    page.mouse.click(*get_screen_position(page, 5, 1))
    expect(page.get_by_role("status")).to_have_text("The site is blocked")
    page.keyboard.press("Escape")


def harvest_gold(page):
    page.mouse.click(*get_screen_position(page, 0, 5), button="right")
    wait_for_expression(page, "gameViewport.scene.frame.players[0].gathered_gold > 0")


def check_reload_pauses_game(page):
    page.reload()
    expect(page.get_by_role("heading", name="Paused")).to_be_visible()
    page.keyboard.press("Space")
    expect(page.locator(".banner")).to_have_count(0)


def train_footmen(page):
    page.mouse.click(*get_screen_position(page, 7, 1))
    for _ in range(2):
        page.keyboard.press(FIRST_BUILD_KEY)
    wait_for_expression(page, f"{build_unit_query(Kind.FOOTMAN)}.length === 2")


def attack_with_control_group(page):
    page.mouse.move(*get_screen_position(page, 4.6, 0))
    page.mouse.down()
    page.mouse.move(*get_screen_position(page, 11, 4))
    page.mouse.up()
    page.keyboard.press("Control+1")
    page.keyboard.press("Escape")
    wait_for_expression(page, "gameViewport.selectedIds.size === 0")
    page.keyboard.press("1")
    wait_for_expression(page, "gameViewport.selectedIds.size >= 2")
    page.mouse.click(*get_screen_position(page, 10, 6), button="right")


def test_player_wins_game_with_mouse_and_keyboard(create_page, tmp_path):
    scenario_path = write_file(tmp_path / "open.yaml", OPEN_SCENARIO)
    arguments = "play", "idle", "--scenario", scenario_path, "--speed", 4, "--no-browser"
    with start_rts(*arguments) as (_, first_line):
        page = create_page()
        page.goto(first_line.split()[-1])
        click_button(page, "Start")
        expect(page.locator(".dialog")).to_have_count(0)

        construct_buildings(page)
        check_blocked_site_is_rejected(page)
        harvest_gold(page)
        check_reload_pauses_game(page)
        train_footmen(page)
        attack_with_control_group(page)

        expect(page.get_by_role("heading", name="Victory")).to_be_visible()
        click_button(page, "Rematch")
        expect(page.locator(".versus")).to_have_text("1idle2you")  # The seats have rotated.


def test_guest_joins_by_link_and_spectator_sees_result(create_page, server):
    host, guest, spectator = (create_page() for _ in range(3))
    host.goto(server.url)
    host.get_by_label("Seat 2", exact=True).select_option(":friend")
    host.get_by_label("Controls").select_option("macro")
    click_button(host, "Play")
    expect(host.get_by_role("button", name="Start").last).to_be_disabled()
    guest.goto(host.get_by_label("Invitation link for friend2").input_value())
    click_button(guest, "Start")
    guest.keyboard.press("u")  # The hotkey of Macro.GOLD.
    spectator.goto(f"{server.url}#/watch")
    spectator.get_by_role("main").get_by_role("link", name="Watch").click()
    wait_for_expression(spectator, "window.gameViewport?.scene.frame?.players[1].gathered_gold > 0")
    click_button(host, "Resign")
    click_button(host, "Confirm resign")
    for page, title in ((host, "Defeat"), (guest, "Victory"), (spectator, "Game over")):
        expect(page.get_by_role("heading", name=title)).to_be_visible()


@pytest.mark.parametrize("width", [1280, 390])
def test_pages_fit_width_and_escape_agent_names(create_page, server, tmp_path, width):
    bot_path = write_bot_file(tmp_path / f"{HTML_INJECTION}.py")
    page = create_page(width)
    server.arena.play(Plan(agents=[bot_path, "ddqn", "random"], games=2, name="cup"))
    for route in ("", "watch", "tournaments", "tournament?name=cup", "agent?name=ddqn", "league"):
        page.goto(f"{server.url}#/{route}")
        expect(page.locator(".card").first).to_be_visible()
        assert page.evaluate("() => document.documentElement.scrollWidth") == width, route
    expect(page.get_by_role("link", name=bot_path)).to_be_visible()
    page.get_by_title(f"ddqn vs {bot_path}: 2 games").click()
    expect(page.get_by_role("link", name="Replay")).to_have_count(2)
    page.get_by_role("link", name="Replay").first.click()
    check_playback_controls(page)
    assert page.locator("main img").count() == 0


def test_offline_replay_escapes_player_names(create_page, server, tmp_path):
    server.arena.play(Plan(agents=["ddqn", "random"], games=2))
    replay = server.arena.replay(1)
    injected_name = f"</script></title>{HTML_INJECTION}"
    players = [player.replace("random", injected_name) for player in replay.players]
    edited_replay = replay.model_copy(update={"players": players, "result": injected_name})
    Replay.save(edited_replay, tmp_path / "a.replay")
    assert run_rts_forked("replay", "a.replay", "--html", cwd=tmp_path).returncode == 0
    page = create_page(offline=True)
    page.goto((tmp_path / "a.html").as_uri())
    check_playback_controls(page)
    expect(page.locator(".playback-title")).to_have_text(injected_name)


def test_signed_in_user_starts_watches_and_cancels_tournament(create_page):
    with ArenaServer(web_port=0, secure=True) as server:
        page = create_page(ignore_https_errors=True, allowed_message="401")
        page.goto(f"{server.url}#/tournaments")
        page.get_by_label("Token").fill(server.token_file.read_text())
        click_button(page, "Sign in")
        for name in ("archer", "greedy"):
            page.get_by_label(name).check()
        page.get_by_label("Games per pairing").fill("100000")
        click_button(page, "Start")
        page.get_by_role("link", name="Watch a game").click()
        expect(page.locator(".player")).to_have_count(2)
        page.get_by_role("button", name="Back").first.click()
        click_button(page, "Cancel")
        expect(page.locator(".tournament-status b")).to_have_text("Cancelled")
