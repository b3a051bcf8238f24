"""A squeue and an sacct that print given rows, for histories that a real Slurm takes weeks to make.

usage: scripted_slurm.py ROWS.json COMMAND [ARG...]
"""

import json
import re
import sys


def option(arguments, name):
    return arguments[arguments.index(name) + 1] if name in arguments else None


def main(path, command, *arguments):
    with open(path) as file:  # noqa: PTH123 (pathlib is slow to import)
        rows = json.load(file)[command]
    if isinstance(rows, str):
        sys.exit(rows)
    columns = [field.partition(":")[0] for field in (option(arguments, "-O") or option(arguments, "-o")).split(",")]
    delimiter = re.search(r"\|\w+\|", " ".join(arguments))[0]
    ids, users = option(arguments, "-j"), option(arguments, "-u")
    print(*columns, sep=delimiter)
    for row in rows:
        job_id = row[columns[0]]
        if ids and not {job_id, re.split("[_+]", job_id)[0]} & set(ids.split(",")):
            continue
        if (users and row["User"] not in users.split(",")) or ("-s" in arguments and not row["End"]):
            continue
        print(*(row.get(column, "") for column in columns), sep=delimiter)


if __name__ == "__main__":
    main(*sys.argv[1:])
