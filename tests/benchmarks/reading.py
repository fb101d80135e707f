"""Time, peak memory and scaling of `read_table`, compared with `polars.read_csv`.

python -m tests.benchmarks.reading
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from regstudio.data.reading import read_table

ROW_COUNTS = (100_000, 1_000_000)
MAX_SLOWDOWNS = {"clean": 3, "awkward": 6}
MAX_MEMORY_RATIO = 6
# VmHWM is the peak of this process alone; ru_maxrss would start from the parent's.
MEMORY_SCRIPT = """
import re, sys
from pathlib import Path
from regstudio.data.reading import read_source, read_table

def read_kilobytes(field):
    return int(re.search(field + r":\\s+(\\d+)", Path("/proc/self/status").read_text())[1])

read_source("x,y\\n1,2\\n")
initial_kilobytes = read_kilobytes("VmRSS")
read_table(Path(sys.argv[1]))
print(1024 * (read_kilobytes("VmHWM") - initial_kilobytes))
"""


def write_files(directory, row_count):
    """Return the paths by kind, and the values that both files contain."""
    values = np.random.default_rng(0).normal(size=(row_count, 11)).round(6)
    frame = pl.DataFrame(values, schema=[*(f"x{j}" for j in range(10)), "y"])
    paths = {kind: directory / f"{kind}{row_count}.csv" for kind in MAX_SLOWDOWNS}
    frame.write_csv(paths["clean"])
    text = frame.write_csv(separator=";", decimal_comma=True)
    paths["awkward"].write_text(f"Messwerte, Übersicht\n\n{text}", "utf-8")
    return paths, values


def measure_interleaved(functions, repeat_count):
    """Return each function's minimum seconds. Interleaving exposes all to the same system load."""
    min_seconds = dict.fromkeys(functions, np.inf)
    for _ in range(repeat_count):
        for name, function in functions.items():
            start_time = time.perf_counter()
            function()
            min_seconds[name] = min(min_seconds[name], time.perf_counter() - start_time)
    return min_seconds


def measure_peak_bytes(path):
    return int(subprocess.check_output([sys.executable, "-c", MEMORY_SCRIPT, path]))


def benchmark_reading(directory, row_count):
    """Print the results, and return the array [seconds, peak bytes] for each kind of file."""
    paths, expected = write_files(directory, row_count)
    functions = {
        "polars": partial(pl.read_csv, paths["clean"]),
        **{kind: partial(read_table, path) for kind, path in paths.items()},
    }
    seconds = measure_interleaved(functions, 15 if row_count < 1e6 else 5)
    print(f"{row_count:,} rows × 11: polars.read_csv {seconds['polars'] * 1000:.0f} ms")
    results = {}
    for kind, path in paths.items():
        actual = np.column_stack([column.values for column in read_table(path).columns])
        assert np.array_equal(actual, expected)
        peak_bytes = measure_peak_bytes(path) if sys.platform == "linux" else np.nan
        results[kind] = np.array([seconds[kind], peak_bytes])
        print(
            f"  {kind:8}{seconds[kind] * 1000:6.0f} ms, "
            f"{seconds[kind] / seconds['polars']:.1f}× polars (target {MAX_SLOWDOWNS[kind]}); "
            f"peak {peak_bytes / path.stat().st_size:.1f}× the file (target {MAX_MEMORY_RATIO})"
        )
    return results


def main():
    with tempfile.TemporaryDirectory() as directory:
        small, large = (benchmark_reading(Path(directory), row_count) for row_count in ROW_COUNTS)
    for kind in MAX_SLOWDOWNS:
        time_ratio, memory_ratio = large[kind] / small[kind]
        print(
            f"10× the rows, {kind}: {time_ratio:.1f}× the time, "
            f"{memory_ratio:.1f}× the memory (linear: 10)"
        )


if __name__ == "__main__":
    main()
