"""The code in the docs runs, from a folder that holds only the example chains."""

import re
import runpy
import shlex
import shutil

import pytest

from hicosmo_ic.cli import main

from .conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNNABLE = re.compile(
    r"^```(python|sh)\n(.*?)^```(?:\n\n```output\n(.*?)^```)?", re.MULTILINE | re.DOTALL
)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if RUNNABLE.search(page.read_text())],
    ids=lambda page: page.name,
)
def test_code_runs_and_prints_what_the_page_shows(page, in_tmp, capsys):
    shutil.copytree(ROOT / "chains" / "examples", in_tmp / "chains" / "examples")
    names = {"__name__": "docs"}
    for language, code, shown in RUNNABLE.findall(page.read_text()):
        if language == "python":
            exec(code, names)
        for line in code.replace("\\\n", "").splitlines() if language == "sh" else ():
            program, *arguments = shlex.split(line, comments=True)
            assert program == "hicosmo-ic" and main(arguments) == 0
        printed = " ".join(capsys.readouterr().out.split())
        for line in shown.splitlines():
            assert " ".join(line.split()) in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    "script", sorted((ROOT / "likelihoods").glob("own_*.py")), ids=lambda path: path.name
)
def test_the_example_scripts_run(script, in_tmp, capsys):
    runpy.run_path(str(script), run_name="__main__")
    assert "ΔAIC" in capsys.readouterr().out
