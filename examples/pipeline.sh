#!/bin/sh
# Sorts a file in one job, and counts its distinct lines in a second. usage: pipeline.sh FILE
set -e

sorted=$(echo 'sort -u "$1" >sorted.txt' | jobwatchd submit --name sort --time 5m - "$1")
counted=$(echo 'wc -l <sorted.txt' | jobwatchd submit --name count --time 5m --after-ok "$sorted" -)

jobwatchd wait --output "$sorted" "$counted" >&2
jobwatchd logs "$counted"
