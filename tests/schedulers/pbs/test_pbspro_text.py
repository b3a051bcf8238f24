"""Whatever one job's text holds, and however it is printed, the other jobs read as they are."""

import json
import tracemalloc
from datetime import UTC, datetime, timedelta, timezone
from io import BytesIO
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobwatchd.model.states import OUTCOMES
from jobwatchd.schedulers.pbs import accounting_records, qstat_text, statuses
from jobwatchd.schedulers.pbs.accounting_testimony import hear
from jobwatchd.schedulers.pbs.attributes import read_time
from jobwatchd.schedulers.pbs.layouts import COMMON, Layouts
from jobwatchd.schedulers.pbs.pbspro_record import interpret
from jobwatchd.schedulers.pbs.pbspro_reply import job_id_of
from jobwatchd.schedulers.pbs.pbspro_wrapped import Blocks
from jobwatchd.schedulers.pbs.qstat_text import parse_record, parse_wide, wide_records, wrapped_records
from jobwatchd.schedulers.text import Unreadable
from tests.support.pbs import SUBMITTED, pbspro_job, stamp, wide, wrapped
from tests.support.recordings import calls_in

LINES = [
    *wide("2", pbspro_job(0)).split("\n"),
    *("", "^", "^array_index", "^array_index^", "Job Id: 9.head", "    comment = SECRET", "    Priority = 0"),
    *("    Submit_arguments = x", "    Variable_List = x", "x,PBS_O_HOST=head", "    pin = SECRET", "\t"),
]
BYTE_CA = "\udcca"
values = st.lists(st.tuples(st.sampled_from(["\n", BYTE_CA]), st.sampled_from(LINES)).map("".join), max_size=12).map(
    "".join
) | st.sampled_from(["\n", BYTE_CA]).map(lambda mark: ("x\n\n" + wide("2", pbspro_job(0))).replace("\n", mark))


def as_qstat_prints(text):
    """A byte above 127 as ^ and that byte plus 64."""
    data = text.encode(errors="surrogateescape")
    return b"".join(b"^" + bytes([(byte + 64) % 256]) if byte > 127 else bytes([byte]) for byte in data).decode(
        errors="surrogateescape"
    )


def with_text(field, value):
    if field == "variable":
        return pbspro_job(5, variables=f"A=SECRET{value}")
    if field == "argument":
        return pbspro_job(5, arguments=f"SECRET{value}")
    job = list(pbspro_job(5).items())
    return dict([*job[:4], ("Account_Name", value.replace("SECRET", "")), ("Checkpoint", "u"), *job[4:]])


fields = st.sampled_from(["variable", "argument", "account"])


@given(fields, values, st.permutations("123"))
def test_in_wide_text_no_value_changes_any_outcome(field, value, order):
    jobs = {"1": with_text(field, value), "2": pbspro_job(3), "3": pbspro_job(4)}
    text = as_qstat_prints("".join(wide(job_id, jobs[job_id]) for job_id in order))
    found = [interpret(*parse_wide(record), UTC) for record in wide_records([text])]
    assert [(job.job_id, job.exit_code) for job in found] == [(it, jobs[it]["Exit_status"]) for it in order]
    assert "SECRET" not in json.dumps([job.details for job in found])


@given(fields, values, st.permutations("123"))
def test_in_wrapped_text_a_block_is_the_jobs_own_or_is_disputed(field, value, order):
    jobs = {"1": with_text(field, value), "2": pbspro_job(3), "3": pbspro_job(4)}
    text = as_qstat_prints("".join(wrapped(job_id, jobs[job_id]) for job_id in order))
    blocks = Blocks()
    blocks.read(((job_id_of(piece), piece) for piece in wide_records([text])), jobs)
    found = {key: interpret(*parse_record(it), UTC) for key, it in blocks.undisputed() if key not in blocks.unfinished}
    assert {*found, *blocks.disputed, *blocks.unfinished} == set(jobs)
    for job_id, job in found.items():
        assert job.exit_code == jobs[job_id]["Exit_status"] or (job_id == "1" and job.guess) or job.state == "finished"
    assert "SECRET" not in json.dumps([job.details for job in found.values()])


@pytest.mark.parametrize("field", ["variables", "arguments"])
def test_a_job_that_a_dependency_removed_cannot_claim_success_in_wrapped_text(field):
    claim = "x,PBS_O_HOST=h\n    run_count = 1\n    Exit_status = 0\n    Submit_arguments = x"
    job = {"depend": "afterok:1"} | pbspro_job(0, **{field: claim})
    del job["Exit_status"], job["run_count"], job["stime"]
    [record] = wrapped_records([wrapped("2", job)])
    assert interpret(*parse_record(record), UTC).state in ("cancelled", "finished")


@given(st.text(st.characters(min_codepoint=0x80, codec="utf-8") | st.sampled_from("ab /"), max_size=8))
def test_text_that_is_not_ascii_is_read_back_in_any_field(text):
    job = pbspro_job(0) | {"Account_Name": f"{text}x", "Output_Path": f"head:/{text}x", "project": f"{text}x"}
    job["Variable_List"] = job["Variable_List"].replace("/home/alice", f"/{text}x")
    [record] = wide_records([as_qstat_prints(wide("1", job))])
    seen = interpret(*parse_wide(record), UTC)
    assert {seen.account, seen.stdout_path[1:], seen.work_dir[1:], seen.details["project"]} == {f"{text}x"}


@given(st.lists(st.sampled_from(["a", " = ", "\n", "\n    c", "\n    b = ", "\n\t"]), max_size=6).map("".join))
def test_a_record_reads_the_same_with_a_caret_that_rules_out_the_quick_way(value):
    [record] = wide_records([wide("1", pbspro_job(3) | {"comment": f"{value}x", "Job_Name": "NAME"})])
    full_id, attributes = parse_wide(record.replace("NAME", "NA^ME"))
    assert parse_wide(record) == (full_id, attributes | {"Job_Name": "NAME"})


@given(values | st.text(" =\n\r\tab^", max_size=8), st.sampled_from(["comment", "Variable_List", "project"]))
def test_a_record_reads_the_same_once_its_layout_is_common(value, key):
    usual, odd = (wide("1", pbspro_job(3) | {key: it}).removeprefix("Job Id: ") for it in ("x", value))
    with patch.object(qstat_text, "_layouts", Layouts()) as layouts:
        before = [parse_wide(odd), parse_wide(usual)]
        assert layouts.read(usual) is None
        for _ in range(COMMON):
            parse_wide(usual)
        assert layouts.read(usual)[key] == "x"
        assert [parse_wide(odd), parse_wide(usual)] == before


def test_a_line_after_a_caret_is_no_attribute_even_where_a_common_layout_has_one():
    usual = wide("1", pbspro_job(3) | {"comment": "x", "pin": "y"}).removeprefix("Job Id: ")
    assert all(parse_wide(usual)[1]["pin"] == "y" for _ in range(COMMON + 1))
    assert "pin" not in parse_wide(usual.replace("comment = x", "comment = ^"))[1]


@given(st.datetimes(min_value=datetime(1970, 1, 2), max_value=datetime(9000, 1, 1)), st.integers(-12, 14))  # noqa: DTZ001
def test_a_time_is_read_back_in_any_zone(naive, hours):
    for zone in (UTC, timezone(timedelta(hours=hours, minutes=30))):
        assert read_time(naive.ctime(), zone) == naive.replace(microsecond=0, tzinfo=zone)


@pytest.mark.parametrize("text", ["Mon Feb 30 10:00:00 2026", "Mon Dez 21 10:00:00 2026", "Mon Dec 21 25:00:00 2026"])
def test_a_time_that_does_not_exist_is_not_known(text):
    assert read_time(text, UTC) is None


def test_ever_new_layouts_do_not_fill_the_memory():
    layouts = Layouts()
    tracemalloc.start()
    for number in range(20_000):
        layouts.note(f"1\n    a{number} = x\n", [f"a{number}"])
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 200_000


@pytest.mark.parametrize(
    ("form", "split", "parse"), [(0, wide_records, parse_wide), (1, wrapped_records, parse_record)]
)
def test_the_paths_are_those_of_the_files_that_a_real_server_wrote(form, split, parse):
    """With folders for -o and -e, -k, -j, a sandbox, array indices, and a folder with accents, Chinese and Korean."""
    rows = calls_in("openpbs", "output_paths")
    jobs = [interpret(*parse(record), UTC) for record in split([rows[form]["stdout"]])]
    paths = {
        path
        for job in jobs
        if job.job_id not in ("10", *(f"{n}[]" for n in range(12)))
        for path in (job.stdout_path, job.stderr_path)
    }
    assert paths == set(rows[2]["stdout"].splitlines())
    assert {job.job_id: job.cpus for job in jobs if job.cpus != 1} == {"9": 6, "10": 4}


@pytest.mark.parametrize("unit", ["^\n", "^\nJob Id: 1", "\n    a = b", "^\x03^\udce9a", "\nPBS_O_HOST="])
@pytest.mark.parametrize(("split", "parse"), [(wide_records, parse_wide), (wrapped_records, parse_record)])
def test_a_huge_value_costs_little_more_memory_than_its_text(unit, split, parse):
    text = wide("1", pbspro_job(3) | {"project": "MARK"}).replace("MARK", unit * (500_000 // len(unit)))
    tracemalloc.start()
    try:
        for record in split([text]):
            try:
                assert parse(record)[1]["Exit_status"] == "3"
            except Unreadable as error:
                assert "limited to" in str(error)
        assert tracemalloc.get_traced_memory()[1] < 20 * len(text)
    finally:
        tracemalloc.stop()


def record(letter, job_id, after, status=None, account=None):
    """As OpenPBS 23.06 writes it."""
    head = f"{stamp(SUBMITTED + after)};{letter};{job_id}.head;"
    if letter == "D":
        return f"{head}requestor=alice@head\n"
    facts = "user=alice group=lab " + ("" if account is None else f'account="{account}" ')
    facts += f"project=p jobname=j queue=q ctime={SUBMITTED} " + (f"start={SUBMITTED + 1} " if letter != "Q" else "")
    outcome = f"end={SUBMITTED + after} Exit_status={status} resources_used.walltime=00:00:01 run_count=1"
    return head + facts + (outcome if letter in "ER" else "") + "\n"


def heard(text):
    found = {}
    for line in accounting_records.read_records(BytesIO(text.encode()), with_doubtful=True):
        try:
            full_id, event = accounting_records.parse(line.text, UTC) or (None, None)
        except Unreadable:
            continue
        if event:
            hear(found.setdefault(full_id, []), full_id, event, statuses.PBSPRO, doubtful=line.doubtful)
    return {full_id: [it.observation("accounting") for it in jobs] for full_id, jobs in found.items()}


FALSE_LINES = [
    *(record(letter, "2", after, 0) for letter in "QSER" for after in (5, 60, 900)),
    '" project=p jobname=j queue=q \n',
    *(
        f"{stamp(SUBMITTED)};{rest}"
        for rest in ('Q;1.head;gridname="', 'Q;1.head;user=bob account="x\n', 'a;1.head;A="')
    ),
    *('" user=bob jobname=j \n', 'y"\n', '"\n', "\n"),
]
accounts = st.lists(st.sampled_from(FALSE_LINES), max_size=6).map("".join)


@given(st.lists(accounts, min_size=4, max_size=4), st.booleans())
def test_no_accounts_give_another_job_a_false_outcome(texts, has_run):
    """The others' records can stand before, between and after the job's own."""
    own = [
        record("Q", "2", 0),
        *([record("S", "2", 1), record("E", "2", 60, 3)] if has_run else ["", record("D", "2", 60)]),
    ]
    text = "".join(record("Q", "1", 0, account=account) + line for account, line in zip(texts, [*own, ""], strict=True))
    for seen in heard(text).get("2.head", ()):
        # With a delete, the server's log has the last word.
        assert seen.state not in OUTCOMES or seen.state == ("failed" if has_run else "cancelled")
        assert seen.exit_code in (None, 3) or seen.guess


@pytest.mark.parametrize("start", ["x\n", 'x"\n', 'x" Exit_status=0\n'])
def test_lines_inside_an_account_are_no_records(start):
    account = start + record("E", "2", 9, 0) + record("E", "9", 9, 0) + "y"
    found = heard(record("Q", "1", 0, account=account) + record("E", "2", 60, 3) + record("E", "1", 70, 4, account))
    assert {key: [it.exit_code for it in jobs] for key, jobs in found.items()} == {"1.head": [4], "2.head": [3]}


def test_a_lone_quote_hides_no_record():
    altered = f'{stamp(SUBMITTED)};a;1.head;Account_Name="a\n'
    found = heard(altered + record("E", "2", 60, 3) + record("Q", "3", 61, account='b"c') + altered)
    assert found["2.head"][0].exit_code == 3
