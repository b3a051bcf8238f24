"""`status`, `doctor` and `prune`."""

from dataclasses import asdict
from datetime import timedelta

import click

from jobwatchd.cli.common import DurationType, command, json_option, open_session, print_json, print_table
from jobwatchd.model.job import plain
from jobwatchd.model.words import counted, local_time, printable


@command("status")
@json_option
def status(as_json: bool) -> None:
    """Show each cluster's last poll and who polls it, and the deliveries that are pending or have failed.

    \b
    Example:
      jobwatchd status --json
    """
    from jobwatchd.client import health, records

    session = open_session()
    clusters, targets = health.cluster_statuses(session), records.hook_targets(session)
    totals = {key: sum(target[key] for target in targets) for key in ("pending", "failed")}
    if as_json:
        print_json({"clusters": list(map(plain, clusters)), "deliveries": totals})
        return
    for cluster in clusters:
        cost = f", in {cluster.last_poll_s or 0:.2f} s with {counted(cluster.last_poll_commands or 0, 'command')}"
        print(f"{cluster.name} ({cluster.scheduler}){': stale' if cluster.stale else ''}")
        rows = [
            ("polled by", cluster.polled_by or "nobody"),
            ("last poll", local_time(cluster.last_poll_at) + cost if cluster.last_poll_at else "never"),
            (
                "last success",
                cluster.last_success_at != cluster.last_poll_at and (local_time(cluster.last_success_at) or "never"),
            ),
            ("error", cluster.last_error),
            ("open jobs", ", ".join(f"{count:,} {state}" for state, count in cluster.open_jobs.items()) or "none"),
        ]
        print_table([row for row in rows if row[1]], indent="  ")
    if not clusters:
        print("No cluster has been polled yet.")
    hint = "; `jobwatchd hooks list` says why" if totals["failed"] else ""
    print(f"deliveries: {totals['pending']:,} pending, {totals['failed']:,} failed{hint}")


@command("doctor")
@json_option
def doctor(as_json: bool) -> int:
    """Try every source, and say what this site can and cannot know. Exits with 1 if something is broken.

    \b
    Example:
      jobwatchd doctor
    """
    from jobwatchd.client.doctor import examine

    findings, cluster = [], None
    for finding in examine(open_session()):
        findings.append(finding)
        if as_json:
            continue
        if finding.cluster != cluster:
            print(f"\n{(cluster := finding.cluster)}")
        print(printable(f"  {finding.level:8} {finding.subject}: {finding.text}"))
        for line in [
            *(f"$ {argv}" for argv in finding.commands),
            *([f"To mend: {finding.mend}"] if finding.mend else []),
        ]:
            print(printable(f"{'':11}{line}"), flush=True)
    if as_json:
        print_json(list(map(asdict, findings)))
    return int(any(finding.level == "problem" for finding in findings))


@command("prune")
@click.option("--older-than", type=DurationType(), required=True, help="By the time of their end, such as 90d.")
@click.option("--dry-run", is_flag=True, help="Only count them.")
@json_option
def prune(older_than: timedelta, dry_run: bool, as_json: bool) -> None:
    """Delete old ended jobs from the database, but none with a pending delivery.

    \b
    Example:
      jobwatchd prune --older-than 90d
    """
    from jobwatchd.tracking import pruning

    count = pruning.prune(open_session().database, older_than, dry_run=dry_run)
    if as_json:
        print_json({"jobs": count, "dry_run": dry_run})
    else:
        print(f"{count:,} {'would be' if dry_run else 'were'} pruned")
