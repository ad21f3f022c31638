"""Work on a whole home. Each function prints rows of one table."""

import shutil
import sys
import time

from tests.benchmarks.measuring import facts, megabytes, memory_file, peak_bytes, row, run

MEMCLI = [sys.executable, "-m", "memcli"]


def forget_all(folder, sizes=(1000, 10_000)):
    """Each file has 100 facts and no history, and loses some. A second run gives the memory."""
    first, second = (fact["content"].split()[-1] for fact in facts(100)[:2])
    seconds, peaks = [], []
    for size in sizes:
        for _ in range(size):
            memory_file(folder / "home/users", 100)
        forget = [*MEMCLI, "forget", "--all-files", "--yes", "--json", "--home", folder / "home"]
        start = time.perf_counter()
        run(*forget, "--word", first)
        seconds.append(time.perf_counter() - start)
        peaks.append(peak_bytes(*forget, "--word", second))
        run(*MEMCLI, "trace", "--all-files", "--strict", "--home", folder / "home", "--word", first)
        shutil.rmtree(folder / "home")
    few, many = (f"{size:,} files" for size in sizes)
    row(f"`forget --all-files`, {many}", seconds[1], few, seconds[0])
    row("its peak memory", peaks[1], few, peaks[0], unit=megabytes)
