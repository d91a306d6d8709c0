"""Times every feature through every interface, and prints each as a multiple of its floor.

    python -m benchmarks.timings [PART...] [--out FILE]

Each part is saved as it ends. With no PART, those that FILE lacks are run.
"""

import argparse
import asyncio
import json
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path

from benchmarks.timings import answering, commands, ingesting, training
from benchmarks.timings.measuring import FLOOR, INTERFACES, Row
from benchmarks.timings.rig import Rig

GAP = 2
PARTS = {
    "training": training.training,
    "fitting": training.fitting,
    "start-up": commands.start_up,
    "search": answering.search,
    "steps": answering.steps,
    "open-ended": answering.open_ended,
    "records": answering.records,
    "ingest": ingesting.ingest,
    "evaluation": commands.evaluation,
}


def line(row: Row) -> str:
    floor_s = row.seconds[FLOOR]

    def cell(interface: str) -> str:
        if interface not in row.seconds:
            return ""
        ratio = round(row.seconds[interface] / floor_s, 1)
        return f"**{ratio}**" if ratio > GAP else str(ratio)

    cells = (row.feature, row.size, f"{1000 * floor_s:,.0f}", *map(cell, INTERFACES))
    return f"| {' | '.join(cells)} |"


async def measure(parts: list[str], done: dict[str, list[Row]], out: Path) -> None:
    async with AsyncExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="manyhop-timings-"))
        rig = Rig(Path(folder), stack)
        for name in parts:
            began, rows = time.monotonic(), []
            async for row in PARTS[name](rig):
                rows.append(row)
                print(line(row), file=sys.stderr)
            done[name] = rows
            out.write_text(json.dumps(done, indent=1))
            print(f"{name} took {time.monotonic() - began:.0f} s", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--out", type=Path, default=Path("build/timings.json"), metavar="FILE")
    options = parser.parse_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"there is no part {min(unknown)}; choose from {', '.join(PARTS)}")
    options.out.parent.mkdir(parents=True, exist_ok=True)
    done = json.loads(options.out.read_text()) if options.out.exists() else {}
    wanted = options.parts or PARTS.keys() - done.keys()
    asyncio.run(measure([name for name in PARTS if name in wanted], done, options.out))
    print(f"| Feature | Input | Floor, ms | {' | '.join(INTERFACES)} |")
    print("|---|---|" + "--:|" * (1 + len(INTERFACES)))
    print("\n".join(line(Row(*row)) for name in PARTS for row in done.get(name, ())))


if __name__ == "__main__":
    main()
