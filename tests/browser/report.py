"""Opens reports in headless Chromium, as a desk and a phone, in light and dark."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Literal

from playwright.sync_api import Browser, Page, expect, sync_playwright

HERE = Path(__file__).resolve().parent
Scheme = Literal["light", "dark"]
SCHEMES: tuple[Scheme, ...] = ("light", "dark")


def make_report(out: Path, exit_code: int, *arguments: str | Path) -> Path:
    command = [os.environ["FLAPSIM"], *arguments, "--out", out]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == exit_code, done.stderr
    return out / "report.html"


def check_layout(page: Page, width: int, scheme: Scheme) -> None:
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    expect(page.locator("#verdict")).to_be_in_viewport()
    page_colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (page_colour == "rgb(255, 255, 255)") == (scheme == "light")
    charts = page.locator("svg:visible")
    expect(charts).to_have_count(page.locator("figure").count())
    for chart in charts.all():
        expect(chart.locator("rect").first).to_have_css("fill", page_colour)


def check_details(page: Page, width: int, is_phone: bool) -> None:
    spots = page.locator("#timeline .spot i:visible")
    tip = page.locator("[role=tooltip]:visible")
    expect(tip).to_have_count(0)
    for spot in (spots.first, spots.last):
        if is_phone:
            spot.tap()
        else:
            spot.hover()
        expect(tip).to_have_count(1)
        expect(tip).to_contain_text(" for ")
        box = tip.bounding_box()
        assert box and box["x"] >= 0 and box["x"] + box["width"] <= width
    page.locator("h1").click()
    expect(tip).to_have_count(0)
    spots.nth(spots.count() // 4).focus()
    expect(tip).to_have_count(1)


def check_names_stay_text(page: Page) -> None:
    expect(page.locator("script, img")).to_have_count(0)
    for name in ("<script>alert(3)</script>", "=cmd()", '"; rm', "北京-1"):
        expect(page.locator("#timeline .wide svg")).to_contain_text(name)
        expect(page.get_by_role("rowheader", name=name).first).to_be_visible()
    expect(page.get_by_role("rowheader", name="</text><img src=x>").first).to_be_visible()
    expect(page.locator("#verdict")).to_contain_text("FAIL")


def visit(browser: Browser, report: Path, is_phone: bool, scheme: Scheme) -> None:
    width = 390 if is_phone else 1200
    page = browser.new_page(
        viewport={"width": width, "height": 800},
        color_scheme=scheme,
        has_touch=is_phone,
        is_mobile=is_phone,
    )
    noise: list[str] = []
    requests: list[str] = []
    page.on("console", lambda message: noise.append(message.text))
    page.on("pageerror", lambda error: noise.append(error.message))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    check_layout(page, width, scheme)
    check_details(page, width, is_phone)
    if report.parent.name == "names":
        check_names_stay_text(page)
    assert not noise, noise
    assert requests == [report.as_uri()], requests
    name = f"{report.parent.name}-{width}-{scheme}"
    for folder in sys.argv[1:]:
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)
    page.close()
    print("ok", name)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        bad_switch = HERE.parents[1] / "scenarios/bad-switch.yaml"
        flags = ["--seeds=10", "--vary=faults.0.loss=20%,40%"]
        reports = [
            make_report(Path(scratch, "run"), 0, "run", bad_switch, *flags),
            make_report(Path(scratch, "names"), 1, "check", HERE / "names.yaml"),
        ]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for report in reports:
            for is_phone in (False, True):
                for scheme in SCHEMES:
                    visit(browser, report, is_phone, scheme)


if __name__ == "__main__":
    main()
