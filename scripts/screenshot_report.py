"""Photograph the top of a report for docs/results.md.

    python scripts/screenshot_report.py rightvoice-set/report.html

Needs the `peers` dependency group, and Chromium on PATH.
"""

import shutil
from pathlib import Path

import click
from playwright.sync_api import sync_playwright

DEFAULT_OUT = Path(__file__).parents[1] / "docs" / "images" / "report.png"
BROWSERS = ("chromium", "chromium-browser", "google-chrome")
OFFLINE = ("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic")
WIDTH = 1280
# A table scrolls within the window, so the window must be as tall as the table.
HEIGHT = 1400


def find_browser() -> str | None:
    return next(filter(None, map(shutil.which, BROWSERS)), None)


@click.command(help="Photograph a report.html, down to its first plot.")
@click.argument("report", type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path))
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), default=DEFAULT_OUT, help="The PNG to write.")
def main(report: Path, out: Path) -> None:
    executable = find_browser()
    if executable is None:
        raise click.ClickException(f"None of {', '.join(BROWSERS)} is on PATH.")
    with sync_playwright() as playwright:
        # Without subpixel text the picture has fewer colours, and a smaller file.
        browser = playwright.chromium.launch(executable_path=executable, args=[*OFFLINE, "--disable-lcd-text"])
        page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT}, color_scheme="light")
        page.goto(report.as_uri())
        height = page.locator(".trade-off").first.evaluate("part => part.getBoundingClientRect().bottom")
        page.screenshot(path=out, full_page=True, clip={"x": 0, "y": 0, "width": WIDTH, "height": height + 8})
    click.echo(out)


if __name__ == "__main__":
    main()
