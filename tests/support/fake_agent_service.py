"""An agent service that uses only the generated gRPC code, and sends scripted responses."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import grpc

from rts_arena.proto import agent_pb2 as pb

FULL_NOOP_ACTION = 15
"""The index of the no-op in the `full` action set."""

DISCRETE_WELCOME = pb.AgentMessage(
    welcome=pb.Welcome(action_set=pb.ACTION_SET_FULL, action_set_version=1, version="1")
)
ORDERS_WELCOME = pb.AgentMessage(
    welcome=pb.Welcome(
        observation=pb.OBSERVATION_UNITS,
        observation_version=1,
        action_set=pb.ACTION_SET_ORDERS,
        action_set_version=1,
    )
)


def make_reply(**fields):
    return pb.AgentMessage(reply=pb.Reply(**fields))


def make_noop_replies(game_count):
    return [make_reply(actions=[FULL_NOOP_ACTION] * game_count)]


@contextlib.contextmanager
def serve_fake_agent(make_responses, welcome=DISCRETE_WELCOME):
    """Yield the address of a service that sends `make_responses(game_count)` for each Step.

    A response is an `AgentMessage`, or bytes to send as they are.
    """

    def handle_stream(messages, context):
        for message in messages:
            if message.HasField("hello"):
                yield welcome
            else:
                yield from make_responses(len(message.step.ids))

    def serialize_response(response):
        return response if isinstance(response, bytes) else response.SerializeToString()

    handler = grpc.stream_stream_rpc_method_handler(
        handle_stream, pb.ArenaMessage.FromString, serialize_response
    )
    service = grpc.method_handlers_generic_handler("rts_arena.agent.v1.Agent", {"Play": handler})
    server = grpc.server(ThreadPoolExecutor(4), handlers=[service])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"grpc://127.0.0.1:{port}"
    finally:
        server.stop(None).wait()
