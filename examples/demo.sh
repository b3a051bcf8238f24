#!/bin/sh
# The real daemon over three real local jobs, in a folder that is removed afterwards.
set -eu
folder=$(mktemp -d)
cd "$folder"
export JOBWATCHD_CONFIG="$folder/config.toml"

cat >config.toml <<'END'
database = "jobs.db"
log_level = "warning"

[clusters.demo]
scheduler = "local"
poll_interval = "1s"

[hooks.note]
command = 'echo "hook: $JOBWATCHD_JOB_NAME $JOBWATCHD_STATE, exit code $JOBWATCHD_EXIT_CODE" >>hook.log'
END
echo 'sleep 2' >succeeds.sh
echo 'sleep 2; exit 3' >fails.sh
echo 'sleep 2; kill -KILL $$' >is-killed.sh

show() { printf '\n$ %s\n' "$*"; "$@"; }

: >hook.log
jobwatchd run &
daemon=$!
trap 'kill $daemon; wait $daemon; rm -rf "$folder"' EXIT

for script in succeeds.sh fails.sh is-killed.sh; do show jobwatchd submit $script; done
show jobwatchd wait --timeout 60s 1 2 3 || echo "(exit status $?)"
show jobwatchd list
show jobwatchd show 3

until [ "$(wc -l <hook.log)" -ge 3 ]; do kill -0 $daemon; sleep 0.2; done
show cat hook.log

query="SELECT job_id, name, state, exit_code, signal FROM jobs WHERE state != 'succeeded'"
printf '\n$ sqlite3 jobs.db "%s"\n' "$query"
# Python's module stands in for the sqlite3 program, which many machines lack.
python3 -c 'import sqlite3, sys
for row in sqlite3.connect("jobs.db").execute(sys.argv[1]):
    print(*("" if value is None else value for value in row), sep="|")' "$query"
