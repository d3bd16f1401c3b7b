"""The servers, the workers and the clock."""

import json
import os
import socket
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from .figures import Timing

Command = Sequence[str | Path]


@dataclass
class Stack:
    """One PostgreSQL and one Temporal, with Waybill's default settings, which every tool uses in turn."""

    folder: Path
    env: dict[str, str]
    runs: int
    workers: list[int] = field(default_factory=list)
    postmaster: int = 0

    def run(self, command: Command, code: int = 0) -> str:
        done = subprocess.run(command, env=self.env, cwd=self.folder, capture_output=True, text=True, check=False)
        if done.returncode != code:
            raise RuntimeError(f"{command} exited with {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return done.stdout.strip()

    def psql(self, *statements: str) -> Command:
        options = ["psql", self.env["DATABASE_URL"], "-XqAt", "-v", "ON_ERROR_STOP=1"]
        return options + [f"--command={statement}" for statement in statements]

    def sql(self, *statements: str) -> str:
        return self.run(self.psql(*statements))

    def seconds(self, command: Command, code: int = 0) -> float:
        """The whole command, from its start to its exit."""
        before, started = self.busy(), time.perf_counter()
        self.run(command, code)
        timing = Timing(time.perf_counter() - started)
        time.sleep(0.05)  # A backend's time moves to the postmaster as it exits.
        timing.busy = tuple(after - earlier for after, earlier in zip(self.busy(), before, strict=True))
        return timing

    def busy(self) -> tuple[float, float, float]:
        """The processor seconds so far of the whole machine, of the workers and of PostgreSQL."""
        backends = subprocess.run(["pgrep", "-P", str(self.postmaster)], capture_output=True, check=True).stdout.split()
        postgres = [self.postmaster, *map(int, backends)]
        return busy_seconds(), sum(map(process_seconds, self.workers)), sum(map(process_seconds, postgres))

    @contextmanager
    def process(self, command: Command, **env: str) -> Iterator[subprocess.Popen[bytes]]:
        with (self.folder / "processes.log").open("ab") as log:
            process = subprocess.Popen(command, env=self.env | env, cwd=self.folder, stdout=log, stderr=log)
        try:
            yield process
        finally:
            process.terminate()
            process.wait()

    @contextmanager
    def worker(self, program: str = "waybill", **env: str) -> Iterator[subprocess.Popen[bytes]]:
        """A new worker, so that its peak memory is one case's."""
        alive = "SELECT count(*) FROM waybill.sys_worker WHERE seen_until > now()"
        before = int(self.sql(alive))
        with self.process([program, "worker"], **env) as worker:
            until(lambda: int(self.sql(alive)) > before)
            time.sleep(0.3)  # Its pollers start just after it reports.
            self.workers.append(worker.pid)
            yield worker
            self.workers.remove(worker.pid)

    def medians(self, contenders: Mapping[str, Callable[[], float]], runs: int | None = None) -> dict[str, float]:
        """Runs the contenders in turn, again and again, so that a slow spell of the machine hits them all."""
        times: dict[str, list[float]] = {name: [] for name in contenders}
        for _ in range(runs or self.runs):
            for name, contender in contenders.items():
                times[name].append(contender())
        for name, seconds in times.items():
            print(
                f"  {name}: median {statistics.median_high(seconds):.3f} s, {min(seconds):.3f} to {max(seconds):.3f}",
                flush=True,
            )
        return {name: statistics.median_high(seconds) for name, seconds in times.items()}


def until(holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 60
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError("a process did not start; see processes.log")
        time.sleep(0.05)


def busy_seconds() -> float:
    user, nice, system, _idle, _waiting, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")


def status_of(pid: int | str) -> list[str]:
    """The fields of /proc/PID/stat from the third on."""
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()


def process_seconds(pid: int) -> float:
    """With those of its children that have exited."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return sum(map(int, status_of(pid)[11:15])) / os.sysconf("SC_CLK_TCK")
    return 0


def peak_megabytes(process: subprocess.Popen[bytes]) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def start(folder: Path, runs: int, programs: Path | None = None) -> Iterator[Stack]:
    """Temporal is its dev server as it comes. PostgreSQL is that of `waybill dev`, from `programs` if they are named."""
    own = ("WAYBILL_", "TEMPORAL_", "DATABASE_URL", "PG")
    env = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    port = free_port()
    env |= {"WAYBILL_HOME": str(folder / "home"), "TEMPORAL_ADDRESS": f"127.0.0.1:{port}"}
    if programs:
        env["PATH"] = f"{programs}:{env['PATH']}"
    stack = Stack(folder, env, runs)
    temporal = f"temporal server start-dev --headless --ip 127.0.0.1 --port {port} --db-filename temporal.db".split()
    health = ["temporal", "operator", "cluster", "health"]
    command = ["waybill", "dev", "--json", "--listen", "127.0.0.1:0"]
    with stack.process(temporal):
        until(lambda: subprocess.run(health, env=env, capture_output=True, check=False).returncode == 0)
        # With a Temporal of its own, so that its worker takes none of the benchmark's tasks.
        apart = {name: value for name, value in env.items() if name != "TEMPORAL_ADDRESS"}
        with subprocess.Popen(command, env=apart, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as dev:
            try:
                assert dev.stdout
                env["DATABASE_URL"] = json.loads(dev.stdout.readline())["database_url"]
                stack.sql("CREATE DATABASE bench")
                checkpointer = stack.sql("SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'")
                stack.postmaster = int(status_of(checkpointer)[1])
                env["DATABASE_URL"] = env["DATABASE_URL"].rsplit("/", 1)[0] + "/bench"
                stack.run(["waybill", "migrate"])
                yield stack
            finally:
                dev.terminate()
