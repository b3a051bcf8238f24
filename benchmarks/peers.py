"""Other tools' parsers, on the same records. Each returns CPU seconds."""

import time
from collections.abc import Callable, Sized
from pathlib import Path

import psij
from pbsparse import get_pbs_records
from qtoolkit.io.pbs import PBSIO

from benchmarks import variety
from benchmarks.sites import records


def _timed(parse: Callable[[], Sized], count: int) -> float:
    began = time.process_time()
    if (found := len(parse())) != count:
        raise SystemExit(f"a peer read {found:,} of {count:,} jobs")
    return time.process_time() - began


def qtoolkit_s(phase: str, count: int, *, varied: bool = False) -> float:
    record = records("pbspro")[phase]
    copies = ((record.replace("@ID@", job_id), job_id) for job_id in map("1{:06}".format, range(count)))
    text = "".join(variety.varied(copy, job_id) if varied else copy for copy, job_id in copies)
    return _timed(lambda: PBSIO().parse_jobs_list_output(0, text, ""), count)


def psij_s(count: int) -> float:
    text = "JOBID STATE REASON\n" + "".join(f"1{number:06} R None\n" for number in range(count))
    executor = psij.JobExecutor.get_instance("slurm")
    return min(_timed(lambda: executor.parse_status_output(0, text), count) for _ in range(3))


def pbsparse_s(log: Path) -> float:
    began = time.process_time()
    sum(1 for _ in get_pbs_records(str(log), process=True))
    return time.process_time() - began
