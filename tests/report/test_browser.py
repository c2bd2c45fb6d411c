import html
import json
import os
import re
import shutil
import subprocess

import pytest

from repro.report.build import write_report
from tests.golden.test_signaling import RESULTS

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = "--disable-background-networking --disable-component-update --disable-sync --no-first-run"

# A frame can be narrower than a headless window can.
FRAME = """<iframe width="{width}" srcdoc="{page}" onload="
const page = this.contentDocument;
document.title = JSON.stringify({{
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  tables: page.querySelectorAll('table').length,
  images: [...page.images].map(image => image.naturalWidth > 0),
  outside: page.querySelectorAll('script, [src]:not([src^=data]), link:not([href^=data])').length,
}})"></iframe>"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    write_report([RESULTS], out)
    return (out / "report.html").read_text()


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")
@pytest.mark.parametrize("width", [360, 1280])
def test_the_page_is_whole_offline_and_fits_the_screen(page, tmp_path, width):
    (tmp_path / "frame.html").write_text(FRAME.format(width=width, page=html.escape(page)))
    command = [CHROMIUM, "--headless", "--disable-gpu", "--disable-quic", *OFFLINE.split()]
    command += ["--no-sandbox"] * (os.geteuid() == 0)  # it will not start as root otherwise
    command += [f"--user-data-dir={tmp_path}", "--dump-dom", (tmp_path / "frame.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)

    found = json.loads(re.search("<title>(.*?)</title>", shown.stdout)[1])
    assert found["overflow"] == found["outside"] == 0
    assert found["tables"] >= 12
    assert len(found["images"]) >= 32 + 3
    assert all(found["images"])
