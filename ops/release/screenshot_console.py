"""Makes docs/console.png from the demo's data. It needs chromium on PATH."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from forewarn_shared.settings import Settings
from forewarn_workers.local.stack import local_stack
from forewarn_workers.web.listening import address, listen

ROOT = Path(__file__).parents[2]


def forewarn(settings: Settings, *arguments: str) -> str:
    urls = {
        "FOREWARN_URL": settings.url or "",
        "FOREWARN_DATABASE_URL": settings.database_url or "",
    }
    command = [sys.executable, "-m", "forewarn_workers.cli", *arguments, "--namespace", "demo"]
    return subprocess.check_output(command, env=os.environ | urls, text=True)


def main() -> None:
    settings = Settings(http_port=0, log_level="warning")
    with (
        listen(settings) as listener,
        local_stack(settings, None, listener=listener) as stack,
        sync_playwright() as playwright,
    ):
        forewarn(stack.settings, "demo")
        key = forewarn(stack.settings, "keys", "create", "--role", "operator", "--source", "ops")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 735})
        page.goto(f"{address(listener)}/console")
        page.get_by_label("Operator key").fill(key.strip())
        page.get_by_role("button", name="Sign in").click()
        page.get_by_text("What costs the fleet most").wait_for()
        page.screenshot(path=ROOT / "docs" / "console.png")


if __name__ == "__main__":
    main()
