"""Makes HTML reports, and opens them in a browser."""

import json
import re

import harness

MAX_BYTES = 5_000_000
HOSTILE = '</script><!--<img src=x onerror="window.hit=1">&amp;\'`${1}`/*SCRIPT*/</pre>'


def html_of(*arguments):
    done = harness.execute(harness.STALLBLAME, "report", "--format", "html", *arguments)
    assert done.returncode == 0, done.stderr
    assert len(done.stdout.encode()) < MAX_BYTES
    return done.stdout


def content_of(*arguments):
    """What the page's script draws."""
    return json.loads(re.search(r'"application/json">(.*?)</script>', html_of(*arguments))[1])


def saved(tmp_path, result):
    path = tmp_path / "saved.json"
    path.write_text(json.dumps(result))
    return path
