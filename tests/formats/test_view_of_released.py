import re
import time

from debriefd.ingest.sync import sole_writer
from support.cli import run
from support.web import served


def test_the_web_view_shows_every_agents_sessions_deleted_or_not(release):
    release.delete_half()
    with served(time.time) as view:
        with sole_writer(release.config.data_dir):
            assert "older release" in view.get("/").text
        run("run", "--once")
        paths = re.findall(r'class="title[^"]*" href="([^"]+)', view.get("/sessions").text)
        assert {path.rpartition("/")[2] for path in paths} >= {*release.deleted, *release.left}
        for path in paths:
            page = view.get(path)
            assert (page.status, view.get(f"{path}/timeline").status) == (200, 200)
            assert ("has been deleted" in page.text) == (path.rpartition("/")[2] in release.deleted)
        assert view.get("/fixes").status == 200
