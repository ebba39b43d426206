#!/usr/bin/python3
"""Times a grouped query and an Arrow stream, and compares their memory on traces of two sizes.

The peer of the query is sqlite3 on a database that already has the rows. Build the `bench` preset first.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))
from measuring import measure, options_parser

QUERIES = {
    "a grouped query": "select path, count(*), max(size) from request group by 1",
    "the same with a percentile": "select path, count(*), percentile(size, 99) from request group by 1",
}


def main() -> None:
    parser = options_parser(__doc__)
    parser.add_argument("--events", type=int, default=10_000_000)
    options = parser.parse_args()
    weft = options.build / "bin/weft"

    with tempfile.TemporaryDirectory() as folder:
        small, large, database = (f"{folder}/{name}" for name in ("small", "large", "rows.db"))
        for trace, count in ((small, options.events // 10), (large, options.events)):
            workload = [options.build / "bin/bench_python_workload", str(count)]
            subprocess.run([weft, "record", "--blocking", "-o", trace, "--", *workload], check=True)

        def report(work: str, command: list[str | Path], target: str) -> None:
            lesser, greater = (measure([*command, trace], 3) for trace in (small, large))
            print(
                f"{work}: {options.events / greater.seconds / 1e6:.1f} M rows/s, target {target}; "
                f"{lesser.resident_mb:.0f} MB, and {greater.resident_mb:.0f} MB at ten times the size"
            )

        for (work, sql), target in zip(QUERIES.items(), ("2", "none"), strict=True):
            report(work, [weft, "query", sql], target)
        copy = f"attach '{database}' as out; create table out.request as select * from request"
        subprocess.run([weft, "query", copy, large], check=True)
        peer = measure(["sqlite3", database, QUERIES["a grouped query"]], 3)
        print(
            f"sqlite3 on its own table, without the import: {options.events / peer.seconds / 1e6:.1f} M rows/s"
        )
        reading = [options.build / "bin/bench_query_arrow", "store:request"]
        report("Arrow batches of ten columns", list(reading), "10")


if __name__ == "__main__":
    main()
