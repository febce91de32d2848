import json

from debriefd.config import load_config
from debriefd.ingest.sync import sole_writer
from debriefd.store.database import awaits_migration
from debriefd.store.schema import MIGRATIONS, store_path
from support.cli import run


def test_a_summary_covers_deleted_sessions_and_leaves_an_older_daemons_store_alone(release):
    release.delete_half()
    data = load_config().data_dir
    is_old = awaits_migration(store_path(data), MIGRATIONS)
    with sole_writer(data):
        assert ("older release" in run("summary", "--since", "all").stderr) == is_old
    assert awaits_migration(store_path(data), MIGRATIONS) == is_old
    rows = {row["session"]: row for row in json.loads(run("list", "--since", "all", "--json").stdout)}
    assert rows.keys() >= {*release.deleted, *release.left}
    assert ("stuck" in rows["kept"]["reasons"], rows["kept"]["cost"]) == (True, None)
