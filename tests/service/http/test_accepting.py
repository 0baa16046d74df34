import asyncio
import socket
import time
from contextlib import ExitStack

from service.launch import _config
from service.settings import Settings


def test_a_busy_loop_takes_a_crowd_of_connections_in_a_few_turns():
    opened = []

    class Greeter(asyncio.Protocol):
        def connection_made(self, transport):
            opened.append(transport)

    async def turns_for(count):
        listener = socket.create_server(("127.0.0.1", 0))
        server = await asyncio.get_running_loop().create_server(Greeter, sock=listener, backlog=2048)
        with ExitStack() as clients:
            for _ in range(count):
                clients.enter_context(socket.create_connection(listener.getsockname()))
            turns = 0
            while len(opened) < count and turns < 2 * count:
                time.sleep(0.01)  # other requests' work
                await asyncio.sleep(0)
                turns += 1
            for transport in opened:
                transport.close()
        server.close()
        return turns

    with asyncio.Runner(loop_factory=_config(None, Settings()).get_loop_factory()) as runner:
        assert runner.run(turns_for(100)) < 10
