"""Times the app in Chromium against another checkout of the project."""

import argparse
import os
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from tests.browsing import find_field, launch_chromium, open_sessions, wait_until_ready
from tests.support.paths import REPOSITORY_ROOT
from tests.support.processes import serve_app

ROUND_COUNT = 5
IDLE_MILLISECONDS = 1500
# Sets `window.latency` to a promise of the milliseconds from the input event until the expected
# score, a new chart and the expected text are all painted.
START_TIMER_SCRIPT = """([eventName, panelSelector, expectedScore, expectedText]) => {
  const listCharts = () => [...document.querySelectorAll(".chart, img[src^='data:image/png']")]
    .filter((chart) => chart.offsetParent)
    .map((chart) => chart.outerHTML);
  const initialCharts = listCharts();
  const isRendered = () => {
    const scores = [...document.querySelectorAll(`${panelSelector} strong`)];
    const hasScore = scores.some((score) => score.textContent === expectedScore);
    const hasNewChart = listCharts().some((chart) => !initialCharts.includes(chart));
    const hasText = !expectedText || document.body.textContent.includes(expectedText);
    return hasScore && hasNewChart && hasText;
  };
  window.latency = new Promise((resolve) => {
    addEventListener(eventName, ({ timeStamp }) => {
      const poll = () => {
        // The timeout fires after the frame is painted.
        if (isRendered()) setTimeout(() => resolve(performance.now() - timeStamp));
        else requestAnimationFrame(poll);
      };
      poll();
    }, { once: true, capture: true });
  });
}"""


def time_keystroke(open_session, wnut_directory):
    page = open_session()
    find_field(page, "Predictions").fill("B-PERSON I-PERSON O O B-LOCATION ")
    page.wait_for_timeout(IDLE_MILLISECONDS)
    page.evaluate(START_TIMER_SCRIPT, ["input", "#try-summary", "76.00"])
    find_field(page, "Predictions").press("O")
    return page.evaluate("window.latency")


def time_wnut_upload(open_session, wnut_directory, expected_text=""):
    page = open_session("Files")
    file_inputs = page.locator("input[type=file]")  # Their order is the same in all versions.
    wait_until_ready(file_inputs.nth(1)).set_input_files(wnut_directory / "submissions/uh_ritual")
    file_inputs.first.set_input_files(wnut_directory / "emerging.test.annotated")
    page.wait_for_timeout(IDLE_MILLISECONDS)
    page.evaluate(START_TIMER_SCRIPT, ["click", "#files-report", "41.86", expected_text])
    page.get_by_role("button", name="Score files").click()
    return page.evaluate("window.latency")


JOBS = {
    "A keystroke": time_keystroke,
    "WNUT-17, until its scores and charts": time_wnut_upload,
    "WNUT-17, until its first mistake": partial(time_wnut_upload, expected_text="a military"),
}


def measure_median_latencies(job, browser, urls, wnut_directory):
    """Time the apps in alternation, and discard the first round, which warms them up."""
    latencies_by_url = {url: [] for url in urls}
    for _ in range(ROUND_COUNT + 1):
        for url in urls:
            with open_sessions(browser, url) as open_session:
                latencies_by_url[url].append(job(open_session, wnut_directory))
    return [median(latencies[1:]) for latencies in latencies_by_url.values()]


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.app", description=__doc__)
    parser.add_argument("other", type=Path, help="a checkout of the version to compare with")
    parser.add_argument("wnut", type=Path, help="has emerging.test.annotated and submissions/")
    arguments = parser.parse_args()
    with launch_chromium() as browser, ExitStack() as servers:
        urls = []
        for checkout in (REPOSITORY_ROOT, arguments.other.resolve()):
            environment = os.environ | {"PYTHONPATH": str(checkout)}
            urls.append(servers.enter_context(serve_app(checkout, environment)))
        print("| Job | This (ms) | Other (ms) | Speedup |\n|---|---:|---:|---:|")
        for title, job in JOBS.items():
            latency, other_latency = measure_median_latencies(job, browser, urls, arguments.wnut)
            speedup = other_latency / latency
            print(f"| {title} | {latency:.0f} | {other_latency:.0f} | {speedup:.1f} |", flush=True)


if __name__ == "__main__":
    main()
