"""Stand-ins for qstat, qselect, tracejob and checkjob, answering from one step of a case.

usage: standin.py STEP.json COMMAND [ARG...]

Job records are replayed as recorded. How they are selected, and the errors and exit codes, follow
Torque 6.1 and OpenPBS 23.06. A form that is not modelled exits 99 and says so.
Every call is appended to STEP.json.calls.
"""

import getopt
import json
import re
import sys
from typing import Any, NoReturn

Step = dict[str, Any]
Job = dict[str, str]  # owner, state, and the record in each output form: text, xml, wide

XML_HEAD = '<?xml version="1.0"?>\n<Data>'
TORQUE_CONNECTION_SLOTS = 9
NO_SLOTS = "Too many open connections.\nqstat: cannot connect to server {} (errno=15035) No free connections\n"


def reply(stdout: str = "", stderr: str = "", rc: int = 0) -> NoReturn:
    sys.stdout.buffer.write(stdout.encode("utf-8", "surrogateescape"))
    sys.stderr.buffer.write(stderr.encode("utf-8", "surrogateescape"))
    sys.exit(rc)


def not_modelled() -> NoReturn:
    reply(stderr=f"stand-in: not modelled: {' '.join(sys.argv[2:])[:200]}\n", rc=99)


def parse(args: list[str], short: str) -> tuple[dict[str, str], list[str]]:
    try:
        options, operands = getopt.gnu_getopt(args, short, ["version"])
    except getopt.GetoptError:
        not_modelled()
    return dict(options), operands


def short_id(job_id: str) -> str:
    return job_id.split(".")[0]


def tasks_of(step: Step, parent: str) -> list[Job]:
    prefix = parent[:-1]
    return [job for key, job in step["jobs"].items() if key.startswith(prefix) and key != parent]


def listing(step: Step, options: dict[str, str], *, tasks: bool, parents: bool) -> dict[str, Job]:
    owners = options["-u"].split(",") if "-u" in options else None
    return {
        key: job
        for key, job in step["jobs"].items()
        if (owners is None or job["owner"] in owners) and (parents if key.endswith("[]") else tasks or "[" not in key)
    }


def torque_qstat(step: Step, args: list[str]) -> NoReturn:
    options, ids = parse(args, "f1xtu:")
    if "--version" in options:
        reply("Version: 6.1.3\nCommit: \n")
    xml, expand = "-x" in options, "-t" in options
    if "-f" not in options and (not xml or "-u" in options):
        not_modelled()

    def render(jobs: list[Job]) -> str:
        if xml:
            return XML_HEAD + "".join(job["xml"] for job in jobs) + "</Data>\n"
        text = "".join(job["text"] for job in jobs)
        return text.replace("\n\t", "") if "-1" in options else text

    everything = list(listing(step, options, tasks=expand, parents=not expand).values())
    if not ids:
        reply(render(everything))
    out, err, unknown = "", "", []
    for key in map(short_id, ids):
        if len(unknown) >= TORQUE_CONNECTION_SLOTS:
            err = NO_SLOTS.format(step["server"]) + err + unknown[-1]
        elif key.endswith("[]") and tasks_of(step, key):
            out += render(tasks_of(step, key) if expand else everything)
        elif key in step["jobs"]:
            out += render([step["jobs"][key]])
        else:
            unknown.append(f"qstat: Unknown Job Id Error {key}.{step['server']}\n")
            err += unknown[-1]
    reply(out, err, 153 if unknown else 0)


def pbspro_qstat(step: Step, args: list[str]) -> NoReturn:
    options, ids = parse(args, "fwxtEBu:")
    history = step.get("history", True)
    if "--version" in options:
        reply("pbs_version = 23.06.06\n")
    if "-f" not in options or ("-u" in options and "-w" not in options):
        not_modelled()
    if "-B" in options:
        reply(f"Server: {step['server']}\n    server_state = Active\n    job_history_enable = {history}\n\n")
    full = [f"{short_id(job_id)}.{step['server']}" for job_id in ids]
    if "-x" in options and not history:
        named = (full[-1:] if "-E" in options else full) or [""]
        reply(stderr="".join(f"qstat: PBS is not configured to maintain job history {name}\n" for name in named))

    def render(jobs: list[Job]) -> str:
        shown = (job for job in jobs if "-x" in options or job["state"] != "F")
        return "".join(job["wide" if "-w" in options else "text"] for job in shown)

    if not ids:
        reply(render(list(listing(step, options, tasks="-t" in options, parents=True).values())))
    out, errors, rc = "", [], 0
    for name in full:
        key = short_id(name)
        job = step["jobs"].get(key)
        if job is None:
            errors.append(f"qstat: Unknown Job Id {name}\n")
            rc = 153
        elif job["state"] == "F" and "-x" not in options:
            errors.append(f"qstat: {name} Job has finished, use -x or -H to obtain historical job information\n")
            rc = 35
        else:
            out += render([job, *(tasks_of(step, key) if key.endswith("[]") and "-t" in options else [])])
    if "-E" in options:
        reply(out) if out else reply(stderr=errors[-1], rc=rc)
    reply(out, "".join(errors), rc)


def qselect(step: Step, args: list[str]) -> NoReturn:
    """A time filter (-t) is accepted and selects everything."""
    torque = step["scheduler"] == "torque"
    options, _ = parse(args, "s:u:" if torque else "xTs:t:u:")
    if "-x" in options and not step.get("history", True):
        reply(stderr="qselect: PBS is not configured to maintain job history\n")
    jobs = listing(step, options, tasks=torque or "-T" in options, parents=not torque)
    chosen = (
        key
        for key, job in jobs.items()
        if job["state"] in options.get("-s", job["state"]) and ("-x" in options or job["state"] != "F")
    )
    reply("".join(f"{key}.{step['server']}\n" for key in chosen))


def tracejob(step: Step, args: list[str]) -> NoReturn:
    torque = step["scheduler"] == "torque"
    options, ids = parse(args, "qvzaslmn:w:c:p:" if torque else "vzaslmn:w:c:p:")
    if len(ids) != 1:
        not_modelled()
    key = short_id(ids[0])
    if torque:
        nothing = {"stderr": "/var/spool/torque/server_logs/20261225: No matching job records located\n"}
    else:
        nothing = {
            "stderr": f"\ntracejob: Couldn't find Job Id {key}.{step['server']} in logs of past 1 day\n\n",
            "rc": 1,
        }
    answer = step.get("tracejob", {}).get(key, nothing)
    reply(**(answer | {"stderr": ""} if "-q" in options else answer))


def checkjob(step: Step, args: list[str]) -> NoReturn:
    _, ids = parse(args, "v")
    if len(ids) != 1:
        not_modelled()
    nothing = {"stderr": f"ERROR:  invalid job specified: {ids[0]}\n", "rc": 1}
    reply(**step.get("checkjob", {}).get(short_id(ids[0]), nothing))


def main() -> None:
    path, command, *args = sys.argv[1:]
    with open(path + ".calls", "a") as calls:
        calls.write(re.sub(r"\s", " ", " ".join([command, *args]))[:200] + "\n")
    with open(path) as file:
        step = json.load(file)
    if command in step.get("broken", {}) and args != ["--version"]:
        reply(**step["broken"][command])
    qstat = torque_qstat if step["scheduler"] == "torque" else pbspro_qstat
    {"qstat": qstat, "qselect": qselect, "tracejob": tracejob, "checkjob": checkjob}[command](step, args)


if __name__ == "__main__":
    main()
