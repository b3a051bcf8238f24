"""Back ends that describe themselves."""

import json
import re

import pytest

from tests.support.app import ROOT
from tests.support.drivers import install_outside_backend


@pytest.mark.slow
def test_a_back_end_from_another_package_is_detected_and_has_its_own_keys_checked(app):
    app.configure(main={"scheduler": "shelf"})
    assert "scheduler: must be one of gridengine, htcondor," in app.run("list", status=2).stderr
    install_outside_backend(app)
    assert "clusters.main.shelf: is required" in app.run("list", status=2).stderr
    app.configure(main={"scheduler": "local", "shelf": "."})
    assert "clusters.main.shelf: unknown key" in app.run("list", status=2).stderr

    app.configure()
    (app.folder / "jobs").mkdir()
    (app.folder / "jobs/7").write_text("3")
    app.env["SHELF"] = str(app.folder / "jobs")
    app.run("wait", "7", status=3)
    assert app.outcome("7", "cupboard") == ("failed", 3)
    app.run("doctor")

    del app.env["PYTHONPATH"]  # its jobs can still be read without it
    assert "exit code 3" in app.run("show", "7").stdout
    assert json.loads(app.run("status", "--json").stdout)["clusters"][0]["scheduler"] == "shelf"


def test_a_broken_back_end_is_named_when_it_is_used_and_does_no_harm_otherwise(app):
    (app.folder / "broken-1.dist-info").mkdir()
    (app.folder / "broken-1.dist-info/METADATA").write_text("Name: broken\nVersion: 1\n")
    (app.folder / "broken-1.dist-info/entry_points.txt").write_text("[jobwatchd.backends]\nbroken = nowhere:SPEC\n")
    app.env["PYTHONPATH"] = str(app.folder)
    app.configure(main={"scheduler": "broken"})
    assert "the back end broken cannot be loaded: ModuleNotFoundError" in app.run("list", status=2).stderr
    app.configure(main={"scheduler": "local"})
    assert (
        "--scheduler must be one of gridengine,"
        in app.run("import", "--scheduler", "x", app.config_path, status=2).stderr
    )


def test_another_package_cannot_displace_a_back_end_of_ours(app):
    (app.folder / "other-1.dist-info").mkdir()
    (app.folder / "other-1.dist-info/METADATA").write_text("Name: other\nVersion: 1\n")
    (app.folder / "other-1.dist-info/entry_points.txt").write_text("[jobwatchd.backends]\nlocal = nowhere:SPEC\n")
    app.env["PYTHONPATH"] = str(app.folder)
    assert app.run("list", "--json").stdout == "[]\n"


@pytest.mark.parametrize(("folder", "words"), [("gridengine", "gridengine|qacct|SGE_"), ("psij", "psij")])
def test_no_source_file_outside_a_back_ends_folder_names_it(folder, words):
    sources = [path for path in (ROOT / "jobwatchd").rglob("*.py") if path.parent.name != folder]
    assert len(sources) > 100
    assert [path.name for path in sources if re.search(words, path.read_text())] == []


def test_an_installation_that_registers_no_back_end_says_how_to_mend_it(app):
    (app.folder / "jobwatchd-0.dist-info").mkdir()  # hides the real one, as it comes first in the path
    (app.folder / "jobwatchd-0.dist-info/METADATA").write_text("Name: jobwatchd\nVersion: 0\n")
    app.env["PYTHONPATH"] = str(app.folder)
    app.configure(main={"scheduler": "local"})
    assert "install jobwatchd again" in app.run("list", status=2).stderr
