import json

from debriefd.config import load_config
from support.cli import run
from support.daemon import caught_up_daemon


def test_a_summary_covers_deleted_sessions_and_leaves_an_older_daemons_store_alone(release):
    release.delete_half()
    data = load_config().data_dir
    version = release.sql("PRAGMA user_version")
    with caught_up_daemon(data):
        assert "older release" in run("summary", "--since", "all", ok=False).stderr
    assert release.sql("PRAGMA user_version") == version
    rows = {row["session"]: row for row in json.loads(run("list", "--since", "all", "--json").stdout)}
    assert rows.keys() >= {*release.deleted, *release.left}
    assert ("stuck" in rows["kept"]["reasons"], rows["kept"]["cost"]) == (True, None)
