"""Runs the examples of one page of the manual in the current folder, and checks its links.

usage: page.py PAGE [--update]      (--update writes the real output into the page where it differs)

These parts of a page are run, in order and in one shell:

  ```console            Each line that starts with "$ " is a command, and the lines after it are what it must print.
                        Times are not compared, and the user is called "you". A line "..." stands for any lines,
                        and "…" for any text within a line. With "skip" the block is only shown.
  ```sql run            is given to psql.
  ```LANG file=NAME     is saved under that name; with append=NAME it is added to that file.
  ```LANG from=PATH     must equal that file of the repository, which is copied here.
  <!-- ci: COMMANDS --> is run, and the reader does not see it.
"""

import getpass
import re
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PART = re.compile(r"^```(?P<info>[^\n]*)\n(?P<body>.*?)^```$|^<!-- ci:(?P<hidden>.*?)-->", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (?P<command>(?:.*\\\n)*.*)\n(?P<output>(?:(?!\$ ).*\n)*)", re.MULTILINE)
VARYING = re.compile(r"in \d+\.\d s|\d{4}-\d\d-\d\d \d\d:\d\d(:\d\d)?|on [\d-]{10}, by task|\S+\.(task|job)-\d+\.\d+")
# A command mentions a wait only if it lasts, which depends on the machine's load.
WAIT = re.compile(r"^(Task|Job) \d+ is waiting (as asked|for (?!confirmation)).*\n", re.MULTILINE)


@dataclass
class Step:
    command: str
    # Where the page shows its output. A step that shows none must exit with 0.
    shown: tuple[int, int] | None = None


def steps_of(text: str) -> list[Step]:
    steps = []
    for part in PART.finditer(text):
        if part["hidden"]:
            steps.append(Step(part["hidden"]))
            continue
        language, _, attribute = part["info"].partition(" ")
        verb, _, name = attribute.partition("=")
        save = f"printf %s {shlex.quote(part['body'])}"
        if verb == "from" and (ROOT / name).read_text() != part["body"]:
            sys.exit(f"the page does not show {name} as it is")
        elif verb in ("file", "from", "append"):
            path = Path(Path(name).name if verb == "from" else name)
            steps.append(Step(f"mkdir -p {path.parent} && {save} {'>>' if verb == 'append' else '>'} {path}"))
        elif verb == "run":
            steps.append(Step(f'{save} | psql "$DATABASE_URL" --quiet --set ON_ERROR_STOP=1'))
        elif language == "console" and verb != "skip":
            commands = COMMAND.finditer(text, part.start("body"), part.end("body"))
            steps += [Step(command["command"], command.span("output")) for command in commands]
    return steps


def run(steps: list[Step]) -> list[tuple[int, str]]:
    """Each step's exit code and output. What a step leaves running is stopped at the end."""
    with tempfile.TemporaryDirectory() as folder:
        script = ["set -o pipefail; trap 'kill $(jobs -p) 2> /dev/null; wait' EXIT"]
        script += [
            f"{{ {step.command}\n}} &> {folder}/{n}; echo $? > {folder}/{n}.code" for n, step in enumerate(steps)
        ]
        subprocess.run(["bash", "-c", "\n".join(script)], stdin=subprocess.DEVNULL, check=False)
        outputs = [Path(folder, str(n)) for n in range(len(steps))]
        printed = [re.sub(rf"(?<= ){getpass.getuser()}(?= )", "you", path.read_text("utf-8-sig")) for path in outputs]
        return [(int(path.with_suffix(".code").read_text()), text) for path, text in zip(outputs, printed, strict=True)]


def fits(shown: str, printed: str) -> bool:
    def lines(text: str) -> list[str]:
        return [" ".join(line.split()) + "\n" for line in VARYING.sub("_", text).splitlines() if line.strip()]

    pattern = "".join(r"(?:.*\n)*" if line == "...\n" else re.escape(line).replace("…", ".*") for line in lines(shown))
    return re.fullmatch(pattern, "".join(lines(WAIT.sub("", printed)))) is not None


def broken_links(page: Path) -> list[str]:
    def anchors(path: Path) -> list[str]:
        headings = re.findall(r"^#+ (.*)", PART.sub("", path.read_text()), re.MULTILINE)
        return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]

    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", PART.sub("", page.read_text())):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"the link {link} leads nowhere")
    return broken


def main() -> None:
    page, update = Path(sys.argv[1]), "--update" in sys.argv[2:]
    text = page.read_text()
    steps, faults = steps_of(text), []
    for step, (code, printed) in reversed(list(zip(steps, run(steps), strict=True))):
        start, end = step.shown or (0, 0)
        is_compared = step.shown is not None and not step.command.endswith("&")
        if is_compared and not fits(text[start:end], printed):
            faults.append(f"$ {step.command}\n{printed}instead of\n{text[start:end]}")
            text = text[:start] + "".join(line.rstrip() + "\n" for line in printed.rstrip().splitlines()) + text[end:]
        elif code != 0 and start == end:
            faults.append(f"$ {step.command}\n{printed}exits with {code}")
    if update:
        page.write_text(text)
    if faults := [*reversed(faults), *broken_links(page)]:
        sys.exit("\n\n".join(faults))


main()
