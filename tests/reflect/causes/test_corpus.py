import re
import subprocess
import sys

from support import ROOT


def test_the_docs_give_the_figures_that_the_benchmark_prints(corpus):
    command = [sys.executable, ROOT / "benchmarks/causes.py", corpus]
    table = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    precision, recall, cited = map(int, re.findall(r"(\d+)%", table.splitlines()[-1])[:3])
    assert precision >= 80
    assert recall >= 30
    assert cited >= 70
    assert table in (ROOT / "docs/causes.md").read_text()
