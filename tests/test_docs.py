"""The manual is run, not only read."""

import re
import tomllib

import pytest

from jobwatchd.config import ClusterConfig, Config, HookConfig, load_config
from jobwatchd.config.metrics import MetricsConfig
from jobwatchd.config.submit import SubmitDefaults
from jobwatchd.model.job import JOB_COLUMNS
from tests.support.app import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    return [block for page in PAGES for block in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)]


def test_the_example_configuration_loads_and_it_and_the_manual_have_every_key():
    assert load_config(ROOT / "config.example.toml").clusters
    keys = {
        key
        for section in (Config, ClusterConfig, HookConfig, MetricsConfig, SubmitDefaults)
        for key in section.model_fields
    }
    example, manual = (ROOT / "config.example.toml").read_text(), (ROOT / "docs/configuration.md").read_text()
    assert [key for key in keys if not re.search(rf"^(# )?({key} =|\[[\w.]*\b{key}\b)", example, re.MULTILINE)] == []
    assert [key for key in keys if not re.search(rf"`({key}`|\[[\w.]*\b{key}\b)", manual)] == []


@pytest.mark.parametrize("text", blocks("toml"), ids=lambda text: text.split()[0])
def test_each_configuration_in_the_manual_is_valid(text):
    Config.model_validate(tomllib.loads(text))


def test_each_query_in_the_manual_finds_something(app):
    app.run(
        "import", "--cluster", "old", "--scheduler", "torque", ROOT / "tests/recordings/torque/accounting_20261225.txt"
    )
    app.sql("UPDATE jobs SET ended_at = datetime('now') WHERE job_id = '1'")
    assert [query for query in blocks("sql") if not app.sql(query)] == []


def test_every_column_of_jobs_is_documented():
    page = (ROOT / "docs/database.md").read_text()
    assert [column for column in JOB_COLUMNS if f"`{column}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
