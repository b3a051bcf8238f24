"""Stand-in scheduler commands that print any number of copies of a recorded job. usage: FOLDER COMMAND [ARG...]"""

import json
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from variety import varied  # run as a script, so its folder is on the path

folder, command, *arguments = sys.argv[1:]
site = json.loads(Path(folder, "site.json").read_text())
scheduler, phase = site["scheduler"], site["phase"]  # running, ended or vanished
records = site["records"]
everything = [site["id_form"].format(number) for number in range(site["count"])]
asked = [argument.partition(".")[0] for argument in arguments if argument[0].isdigit()]


def show(record: str, job_ids: Iterable[str]) -> None:
    parts = record.split("@ID@")
    if site["varied"]:
        sys.stdout.writelines(varied(job_id.join(parts), job_id) for job_id in job_ids)
    else:
        sys.stdout.writelines(job_id.join(parts) for job_id in job_ids)


def torque_qstat() -> int:
    if phase == "vanished" and asked:
        sys.stderr.writelines(f"qstat: Unknown Job Id Error {job_id}.head01\n" for job_id in asked)
        return 153
    print("<Data>", end="")
    show(records.get(phase, ""), everything if phase != "vanished" and "-t" in arguments else [])
    print("</Data>")
    return 0


def slurm_table(delimiter: str, columns: list[str], rows: list[dict[str, str]], job_ids: list[str]) -> None:
    print(delimiter.join(columns).replace("JobArrayID", "JOBID"))
    show("".join(delimiter.join(row.get(column, "") for column in columns) + "\n" for row in rows), job_ids)


def option(name: str) -> str:
    return arguments[arguments.index(name) + 1]


if command == "qstat" and scheduler == "torque":
    sys.exit(torque_qstat())
elif command == "qstat" and asked and asked[0].endswith("[]"):
    show(records["running"].rstrip() + f"\n    array_indices_submitted = 0-{site['count'] - 1}\n\n", asked)
elif command == "qstat":
    show(records[phase], asked or (everything if phase == "running" else []))
elif command == "qselect":
    # With -x it names the jobs that run as well, and without -T an array stands for its subjobs.
    show("@ID@.pbs01\n", ["5[]"] if "[" in site["id_form"] and "-T" not in arguments else everything)
elif command == "tracejob":
    show(records["tracejob"], arguments[-1:])
elif command == "squeue":
    specs = [spec.partition(":") for spec in os.environ["SQUEUE_FORMAT2"].split(",")]
    slurm_table(specs[0][2], [name for name, _, _ in specs], [records[phase]], everything)
elif command == "sacct":
    separator = next(match[1] for argument in arguments if (match := re.match("--delimiter=(.*)", argument)))
    slurm_table(separator, option("-o").split(","), [], [])  # no job has ended
elif command == "condor_history":
    print("[\n]")
elif command == "condor_q" and "-totals" in arguments:
    print("-- Schedd: first@localhost : <127.0.0.1:9618?...\nTotal for query: 0 jobs; 0 completed")
elif command == "condor_q":
    ad = {name: value for name, value in sorted(records["running"].items()) if name in option("-attributes").split(",")}
    text = json.dumps(ad, indent=2).replace('"@ID@"', "@ID@")
    show(f"[\n{text}\n", everything[:1])
    show(f",\n{text}\n", everything[1:])
    print("]")
