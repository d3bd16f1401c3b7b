"""A hook that does nothing, in plain Python. It gives each row back, and notes the processor seconds that it took."""

import json
import os
import sys
import time

with open(f"hook-{os.getpid()}.seconds", "w") as note:
    for line in sys.stdin.buffer:
        print(json.dumps({"rows": json.loads(line)["rows"]}), flush=True)
        note.seek(0)
        note.write(f"{time.process_time():12.3f}")
        note.flush()
