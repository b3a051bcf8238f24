"""The script that a scheduler is given, run as a node would run it."""

import json
import os
import subprocess
import sys

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from jobwatchd import JobSpec, UsageError
from jobwatchd.schedulers.submission.request import Request
from jobwatchd.schedulers.submission.script import Script

REPORTERS = {
    "shell": """#!/bin/sh\n#PBS -N x\nprintf '%s\\0' "$VALUE" "$@"\n""",
    "python": f"#!{sys.executable} -S\nimport os, sys\n"
    "os.write(1, b''.join(os.fsencode(it) + b'\\0' for it in [os.environ['VALUE'], *sys.argv[1:]]))",
}
TEXTS = st.text("'\"\\$`\r\n #;,é-") | st.binary().map(lambda data: os.fsdecode(data.replace(b"\0", b"")))


def run(folder, text, *arguments, **options):
    spec = JobSpec(None, arguments, script_text=text, **options)
    script = Script.of(spec)
    rendered = script.render(Request(spec, script, [], {}, str(folder)).prelude(), spec.args)
    assert b"\r\n" not in rendered, "sbatch would refuse it"
    (folder / "job").write_bytes(rendered)
    interpreter = rendered.partition(b"\n")[0][2:].split(maxsplit=1)
    return subprocess.run([*interpreter, folder / "job"], capture_output=True, check=False)


@pytest.mark.parametrize("language", REPORTERS)
@settings(max_examples=40)
@given(value=TEXTS, arguments=st.lists(TEXTS, max_size=4))
@example(value="a\r\nb", arguments=["", "\r\n", "$(false)"])
def test_any_arguments_and_values_arrive_intact(tmp_path, language, value, arguments):
    result = run(tmp_path, REPORTERS[language], *arguments, env={"VALUE": value})
    assert result.stdout.split(b"\0")[:-1] == [os.fsencode(text) for text in (value, *arguments)]


def test_a_python_script_gets_its_input_and_mask_and_gives_its_exit_code_whatever_the_path(tmp_path):
    (tmp_path / "in").write_text("data")
    text = f"#!{sys.executable}\nimport json, os, sys\nprint(json.dumps([input(), os.umask(0), *sys.argv]))\nexit(4)"
    result = run(tmp_path, text, tmp_path, stdin="in", umask="027", env={"PATH": "/nowhere"})
    data, mask, copy, argument = json.loads(result.stdout)
    assert (result.returncode, data, mask, argument) == (4, "data", 0o027, str(tmp_path))
    assert not (tmp_path / copy).exists()


def test_a_script_from_windows_runs(tmp_path):
    assert run(tmp_path, "\ufeff#!/bin/sh\r\necho $1\r\n", "ok").stdout == b"ok\n"


def test_errors_keep_their_line_numbers(tmp_path):
    assert run(tmp_path, "#!/bin/bash\n# note\n\necho $LINENO", "x", env={"A": "1"}).stdout == b"4\n"


@pytest.mark.parametrize("text", ["", " \n", "\x7fELF\0"])
def test_what_is_no_script_is_refused(text):
    with pytest.raises(UsageError):
        Script.of(JobSpec(script_text=text))
