#!/bin/sh
# Prints success, failed or running for a job. usage: snakemake-status.sh JOB
rows=$(jobwatchd wait --timeout 0 --json "$1" 2>/dev/null)
status=$?

# The row decides, because a job can itself exit with 124 or 125. With no row, jobwatchd could not tell: ask again later.
if [ "$status" = 0 ]; then
    echo success
elif printf '%s\n' "$rows" | grep -q '^    "ended_at": "'; then
    echo failed
else
    echo running
fi
