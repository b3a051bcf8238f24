"""Copies of one record are kind to caches. This gives a copy of PBS Pro's what a real job has of its own."""

import time

_END = 1798199233


def varied(record: str, job_id: str) -> str:
    """Twenty were submitted each second. They ran for up to 19 hours, and ended within one minute."""
    number = int(job_id) % 1_000_000
    ran_s, ended = 30 + number * 7919 % 70_000, _END + number % 60
    for recorded, own in (
        ("Fri Dec 25 11:46:27 2026", _date(_END - 200_000 + number // 20)),
        ("Fri Dec 25 11:46:53 2026", _date(ended - ran_s)),
        ("Fri Dec 25 11:47:13 2026", _date(ended)),
        (str(_END), str(ended)),
        ("walltime = 00:00:19", f"walltime = {_clock(ran_s)}"),
        ("cput = 00:00:00", f"cput = {_clock(ran_s * 9 // 10)}"),
        (".mem = 7228kb", f".mem = {1000 + number * 7919 % 9_000_000}kb"),
        (".sh.o0", f".sh.o{job_id}"),
        (".sh.e0", f".sh.e{job_id}"),
        ("exit_0", f"step_{number % 37}"),
    ):
        record = record.replace(recorded, own)
    return record


def _date(epoch: int) -> str:
    return time.asctime(time.gmtime(epoch))


def _clock(seconds: int) -> str:
    return time.strftime("%H:%M:%S", time.gmtime(seconds))
