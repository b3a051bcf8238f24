"""Counts the lines of each file in a job of its own. usage: pipeline.py FILE..."""

import sys
from pathlib import Path

from jobwatchd import Client, JobSpec, State

client, files = Client(), sys.argv[1:]
specs = [JobSpec(script_text='wc -l <"$1"', args=[file], time="5m", stdout="count-%j.out") for file in files]
jobs = client.wait([client.submit(spec) for spec in specs], output=True)

for file, job in zip(files, jobs, strict=True):
    if job.state is not State.SUCCEEDED or job.stdout_path is None:
        sys.exit(f"{file}: job {job.job_id} ended as {job.state}")
    print(file, Path(job.stdout_path).read_text().strip())
