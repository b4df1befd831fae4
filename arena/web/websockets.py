"""The WebSocket adapter: `/live` serves a live game, and `/watch` streams a tournament's game."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import ExitStack, asynccontextmanager, suppress
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.websockets import WebSocket, WebSocketDisconnect

from rts_arena.arena.live import frames
from rts_arena.arena.live.commands import CLIENT_COMMAND_ADAPTER, RematchCommand
from rts_arena.arena.live.manager import SessionAccess
from rts_arena.arena.service import ArenaService
from rts_arena.arena.tournaments.feed import GameFeed
from rts_arena.arena.web.security import get_principal
from rts_arena.common.errors import UserError, convert_validation_errors
from rts_arena.game.interface import get_game_observation

MAX_MESSAGE_BYTES = 16_384
MAX_MESSAGES_PER_S = 50
MAX_MESSAGE_BURST = 200

_MIN_SEND_INTERVAL_S = 0.015
_POLL_INTERVAL_S = 0.1
_MAX_ERROR_LENGTH = 500


async def handle_live_socket(service: ArenaService, socket: WebSocket) -> None:
    """Send a live game's state to a player or a spectator, and apply the client's commands."""
    async with _accept_socket(socket):
        principal, query = get_principal(socket), socket.query_params
        access = service.join_live_session(principal, query.get("id", ""), query.get("key", ""))
        state_changed, loop = asyncio.Event(), asyncio.get_running_loop()

        def notify_state_changed() -> None:
            if not state_changed.is_set():
                loop.call_soon_threadsafe(state_changed.set)

        async def send_updates() -> None:
            await socket.send_json({"hello": _build_hello(access, principal.is_authenticated)})
            # Only the latest state is sent, so no backlog builds up for a slow client.
            while await state_changed.wait():
                state_changed.clear()
                await socket.send_text(access.session.broadcaster.get_message(access.seat))
                await asyncio.sleep(_MIN_SEND_INTERVAL_S)

        async def handle_message(text: str) -> None:
            with convert_validation_errors("invalid message: "):
                command = CLIENT_COMMAND_ADAPTER.validate_json(text)
            if isinstance(command, RematchCommand):  # Starting a session is a blocking call.
                await run_in_threadpool(service.handle_live_command, access, command)
            else:
                service.handle_live_command(access, command)

        with access.session.subscribe(access.seat, notify_state_changed):
            await _run_until_first_completes(
                send_updates(), _receive_messages(socket, handle_message)
            )


def _build_hello(access: SessionAccess, is_authenticated: bool) -> dict[str, Any]:
    session, seat = access.session, access.seat
    return {
        "game_info": frames.build_game_info(session.scenario, session.names),
        "seat": seat,
        "action_set": None if seat is None else session.humans[seat].actions,
        "can_control": access.can_control,
        "signed_in": is_authenticated,
        "seat_keys": access.visible_seat_keys,
    }


async def handle_watch_socket(service: ArenaService, socket: WebSocket) -> None:
    """Send one game of a tournament as fast as it is played. The client buffers the frames."""

    async def reject_message(text: str) -> None:
        raise UserError("this WebSocket accepts no messages")

    async with _accept_socket(socket):
        principal = get_principal(socket)
        with service.track_request(principal), ExitStack() as stack:
            subscription = service.watch_tournament(principal, socket.query_params.get("name", ""))
            feed = await run_in_threadpool(stack.enter_context, subscription)
            await _run_until_first_completes(
                _send_frames(socket, feed), _receive_messages(socket, reject_message)
            )


async def _send_frames(socket: WebSocket, feed: GameFeed) -> None:
    is_first_frame = True
    while not feed.is_finished:
        # Waiting in `read_frames` would occupy one pool thread for each spectator.
        new_frames = await run_in_threadpool(feed.read_frames, timeout_s=0)
        for frame in new_frames:
            message: dict[str, Any] = {
                "frame": frames.build_frame(get_game_observation(frame.units, 0))
            }
            if is_first_frame:
                player_names = feed.get_player_names(frame)
                message["game_info"] = frames.build_game_info(feed.scenario, player_names)
                is_first_frame = False
            await socket.send_text(json.dumps(message))
        if not new_frames:
            await asyncio.sleep(_POLL_INTERVAL_S)


@asynccontextmanager
async def _accept_socket(socket: WebSocket) -> AsyncIterator[None]:
    """Accept `socket`, and close it on exit.

    If the body raises `UserError`, the client receives its message as `close_reason`.
    """
    await socket.accept()
    with suppress(WebSocketDisconnect):
        try:
            yield
        except UserError as error:
            await socket.send_json({"close_reason": str(error)[:_MAX_ERROR_LENGTH]})
        await socket.close()


async def _run_until_first_completes(*coroutines: Coroutine[Any, Any, None]) -> None:
    """Run `coroutines` concurrently. When the first returns or raises, cancel the others."""
    tasks = list(map(asyncio.create_task, coroutines))
    try:
        completed, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    completed.pop().result()


async def _receive_messages(
    socket: WebSocket, handle_message: Callable[[str], Awaitable[None]]
) -> None:
    """Handle text messages until the client disconnects, with a token-bucket rate limit."""
    bucket_level, last_message_at = float(MAX_MESSAGE_BURST), time.monotonic()
    while (message := await socket.receive())["type"] != "websocket.disconnect":
        now = time.monotonic()
        refill = (now - last_message_at) * MAX_MESSAGES_PER_S
        bucket_level, last_message_at = min(bucket_level + refill, MAX_MESSAGE_BURST) - 1, now
        if bucket_level < 0:
            raise UserError(f"the rate limit is {MAX_MESSAGES_PER_S} messages per second")
        await handle_message(message.get("text") or "")
    raise WebSocketDisconnect
