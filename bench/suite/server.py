"""The cases that go through the HTTP server."""

import http.client
import json
import socket
import statistics
import time
from collections.abc import Iterator

from .figures import Figure
from .imports import million, waybill
from .stack import Stack, free_port, peak_megabytes, until

TASKS = "/api-backend/system/batchJob"
# It answers after two trivial queries.
BASELINE = "/readyz"


def is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def gibibyte() -> Iterator[bytes]:
    yield b'--b\r\nContent-Disposition: form-data; name="kind"\r\n\r\norders\r\n'
    yield b'--b\r\nContent-Disposition: form-data; name="file"; filename="large.csv"\r\n\r\n'
    for _ in range(1024):
        yield b"1234567\n" * (1 << 17)
    yield b"\r\n--b--\r\n"


def server(stack: Stack) -> Iterator[Figure]:
    file, loads = million(stack)
    with stack.worker():
        loads.seconds(waybill(file, "--owner", "clerk"))
    task = stack.sql("SELECT max(id) FROM waybill.sys_task")
    config, port = stack.folder / "server.toml", free_port()
    config.write_text('[kinds.orders]\ntable = "orders"\nonly = "*"\nallow = ["*"]')
    headers = {"Authorization": "Bearer " + stack.run(["waybill", "user", "add", "clerk"])}
    with stack.process(["waybill", "serve", "--listen", f"127.0.0.1:{port}"], WAYBILL_CONFIG=str(config)) as process:
        until(lambda: is_listening(port))
        client = http.client.HTTPConnection("127.0.0.1", port)

        def answer() -> bytes:
            response = client.getresponse()
            body = response.read()
            if response.status >= 300:
                raise RuntimeError(f"the server answered {response.status}: {body!r}")
            return body

        def latency(path: str) -> float:
            times = []
            for _ in range(51):
                started = time.perf_counter()
                client.request("GET", path, headers=headers)
                answer()
                times.append(time.perf_counter() - started)
            return statistics.median(times)

        pages = [f"page={page}" for page in (1, 10_000, 20_000)] + ["status=failed", "stage=processing&page=10000"]
        seconds = {"slowest page": max(latency(f"{TASKS}/{task}/details?page_size=100&{page}") for page in pages)}
        seconds[BASELINE] = latency(BASELINE)
        times = seconds["slowest page"] / seconds[BASELINE]
        yield Figure(f"a page of a 1M-item task's details, to `{BASELINE}`", times, "times", seconds=seconds)

        before = peak_megabytes(process)
        client.request("POST", TASKS, gibibyte(), headers | {"Content-Type": "multipart/form-data; boundary=b"})
        uploaded = json.loads(answer())
        yield Figure("server memory that a 1 GiB upload adds", peak_megabytes(process) - before, "MB")
    stack.run(["waybill", "cancel", str(uploaded["id"]), "--owner", "clerk"])
