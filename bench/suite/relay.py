"""Puts PostgreSQL at a distance: a relay that delays each byte, and counts how often a client waits for an answer."""

import asyncio
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from .stack import Stack


@dataclass
class Relay:
    server_port: int
    one_way: float
    round_trips: int = 0

    async def connect(self, client_reader: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        server_reader, server = await asyncio.open_connection("127.0.0.1", self.server_port)
        is_asked = False

        async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            nonlocal is_asked
            under_way: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(maxsize=256)

            async def deliver() -> None:
                while (parcel := await under_way.get())[1]:
                    await asyncio.sleep(parcel[0] - time.monotonic())
                    writer.write(parcel[1])
                    with suppress(ConnectionError):
                        await writer.drain()
                writer.close()

            delivery = asyncio.create_task(deliver())
            with suppress(ConnectionError):
                while data := await reader.read(1 << 18):
                    self.round_trips += is_asked and writer is client
                    is_asked = writer is server
                    await under_way.put((time.monotonic() + self.one_way, data))
            await under_way.put((0, b""))
            await delivery

        await asyncio.gather(carry(client_reader, server), carry(server_reader, client))


@contextmanager
def far(stack: Stack, round_trip: float) -> Iterator[tuple[Stack, Relay]]:
    """The same servers, as programs see them that are so many seconds away from the database."""
    url = stack.env["DATABASE_URL"]
    port = urlsplit(url).port or 5432
    relay, loop = Relay(port, round_trip / 2), asyncio.new_event_loop()
    listener = loop.run_until_complete(asyncio.start_server(relay.connect, "127.0.0.1", 0))
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    relayed = url.replace(f":{port}/", f":{listener.sockets[0].getsockname()[1]}/")
    try:
        yield replace(stack, env=stack.env | {"DATABASE_URL": relayed}), relay
    finally:
        loop.call_soon_threadsafe(listener.close)
