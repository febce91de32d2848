import pytest

from debriefd.processors.shared.checks import checks_in
from debriefd.sources import shell


@pytest.mark.parametrize(
    ("command", "looks"),
    [
        ("cd src && grep -rn 'a > b; rm x' . 2>/dev/null | head -5", True),
        ("git -C repo log --oneline 2>&1", True),
        ("FOO=1 cat a", True),
        ("cat a > b", False),
        ("sed -i s/a/b/ file", False),
        ("find . -delete", False),
        ("ls; git checkout main", False),
        ("echo $(make)", False),
        ("cat <<EOF | sh\nrm x\nEOF", False),
    ],
)
def test_only_looks(command, looks):
    assert shell.only_looks(command) == looks


@pytest.mark.parametrize(
    ("command", "checks"),
    [
        ("uv run python -m pytest -q | tail", ("tests",)),
        ("npm run build && npm run test:unit", ("build", "tests")),
        ("cd a; go test ./...", ("tests",)),
        ("./run_tests.sh", ("tests",)),
        ("test -f pytest.ini", ()),
        ("pip install pytest", ()),
        ("git commit -m 'make test'", ()),
    ],
)
def test_checks(command, checks):
    assert checks_in(command) == checks
