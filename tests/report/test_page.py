import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from tests.support.app import eventually
from tests.support.history import HOSTILE_NAME, ago, ended_job, fill


@pytest.fixture
def browser(tmp_path):
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    quiet = (
        "disable-background-networking",
        "disable-component-update",
        "disable-sync",
        "disable-quic",
        "no-first-run",
    )
    offline = "host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE localhost"
    for flag in (
        "headless",
        "disable-gpu",
        "window-size=1280,2200",
        offline,
        *quiet,
        *["no-sandbox"] * (os.geteuid() == 0),
    ):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


def open_report(app, browser):
    app.run("report", "--html", "report.html")
    browser.get((app.folder / "report.html").as_uri())
    eventually(lambda: browser.find_element(By.ID, "matches").text)


def test_a_page_of_100000_jobs_draws_offline_and_its_failures_can_be_filtered(app, browser):
    template = ended_job(0)
    jobs = [
        template | {"job_id": str(n), "state": "failed" if n % 5 == 0 else "succeeded", "hosts": f"n{n % 50}"}
        for n in range(100_000)
    ]
    fill(app, [*jobs, ended_job("100001", "failed", reason="out_of_memory", name="needle", ended_at=ago(days=2))])
    open_report(app, browser)
    assert browser.find_element(By.TAG_NAME, "h1").text.startswith("100,001 jobs ended")
    marks = browser.execute_script(
        "return [...document.querySelectorAll('.js-plotly-plot')].map(c => c.querySelectorAll('.point').length)"
    )
    assert len(marks) == 5
    assert all(0 < count <= 2000 for count in marks)
    assert browser.find_element(By.ID, "matches").text == "20,001 of 20,001; the latest 200 are shown"
    browser.find_element(By.ID, "filter").send_keys("MEMORY need")
    (row,) = browser.find_elements(By.CSS_SELECTOR, "#failures tr")
    assert row.text.startswith("main:100001 needle alice out of memory")
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []


def test_a_hostile_name_is_inert_and_missing_figures_are_said_to_be(app, browser):
    name = "<b>x</b>" + HOSTILE_NAME
    fill(app, [ended_job(7, "timeout", name=name, owner=name, hosts=name, max_rss_bytes=None)])
    open_report(app, browser)
    browser.execute_script("Plotly.Fx.hover('chart-0', [{curveNumber: 0, pointNumber: 0}])")
    assert "<b>x</b>=1+1<script>alert(1)</script>" in browser.find_element(By.CSS_SELECTOR, "#chart-0 .hovertext").text
    text = browser.find_element(By.TAG_NAME, "body").text
    assert "<b>x</b>=1+1<script>alert(1)</script>[/x]\\x1b]0;title" in text
    assert "Memory efficiency\nmissing" in text
    assert len(browser.find_elements(By.TAG_NAME, "script")) == 2
    assert browser.find_elements(By.TAG_NAME, "b") == []
