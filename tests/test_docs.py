"""The examples of the README, the docs and the docstrings run, and give what they show."""

import doctest
import importlib
import math
import os
import re
import shlex
import shutil
import subprocess
import sysconfig
from itertools import pairwise
from pathlib import Path

import pytest
from click.testing import CliRunner

import priorly
from priorly.cli import commands

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
STATED_ERROR = re.compile(r"(±|errors below )[0-9][0-9.e+-]*")
SAMPLED = re.compile(r"(?<![\w\[=(])-?[0-9][0-9,.e-]*(?<!,)|(?<=\[)-?[0-9.]+(?=, )|[▁-█]+")
NUMBER = re.compile(r"[0-9]+\.[0-9]+")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It has the checkout's tables, and takes the files that examples write."""
    return shutil.copytree(ROOT / "examples", tmp_path_factory.mktemp("docs") / "examples").parent


@pytest.fixture(autouse=True)
def _beside_the_examples(folder, monkeypatch):
    monkeypatch.chdir(folder)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)


def commands_in(block):
    """Each `$ priorly` command, whose further lines are indented, and the output shown beneath it."""
    for command, shown in re.findall(r"^\$ (priorly .*\n(?: {4}\S.*\n)*)((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
        yield shlex.split(command.replace("\\\n", ""))[1:], shown


def rows(*heading):
    """The cells of each row, in every table whose last columns have this heading."""
    found = []
    for text in PAGES.values():
        for table in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
            head, _, *body = (
                [cell.strip(" `").replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
                for line in table.splitlines()
            )
            if tuple(head[-len(heading) :]) == heading:
                found += [pytest.param(*row[-len(heading) :], id=row[0]) for row in body]
    assert found, f"No table has the heading {heading}"
    return found


def portable(output):
    """Without what varies with the machine: the sizes of errors, and so the alignment, and digits past 1e-9."""
    output = re.sub(r"[0-9]+\.[0-9]{10,}", lambda number: f"{float(number[0]):.9f}", output)
    return re.sub(r" +", " ", STATED_ERROR.sub(r"\1", output))


def estimates(output):
    """Each sampled mean and answer, with its error and that of its rounding. The last bit of a sum changes a chain."""
    for name, digits, error in re.findall(r"^(\S.*?)(?:  +| = )(-?[0-9.]+) .*±([0-9.e-]+)\)?$", output, re.MULTILINE):
        yield name, (float(digits), float(error) + 10.0 ** -len(digits.partition(".")[2]) / 8)


def six_digits(text):
    return NUMBER.sub(lambda number: f"{float(number[0]):.6g}", text)


def assert_prints(arguments, shown):
    result = CliRunner().invoke(commands.priorly, arguments, catch_exceptions=False)
    assert result.exit_code == (commands.REFUSED if shown.startswith("priorly:") else 0)
    output = result.output
    if "\nChecks " in shown:
        ours = dict(estimates(output))
        for name, (value, error) in estimates(shown):
            assert ours[name][0] == pytest.approx(value, abs=4 * math.hypot(error, ours[name][1])), name
        shown, output = (SAMPLED.sub("#", text) for text in (shown, output))
    pattern = "".join(
        r"(?:.*\n)*" if line == "...\n" else re.escape(line) for line in portable(shown).splitlines(keepends=True)
    )
    assert re.fullmatch(pattern, portable(output)), result.output


@pytest.mark.parametrize("block", [pytest.param(own, id=page) for page in PAGES for own in blocks(page, "console")])
def test_commands_print_what_is_shown(block):
    examples = list(commands_in(block))
    assert len(examples) == len(re.findall(r"^\$ ", block, re.MULTILINE)) > 0
    for arguments, shown in examples:
        assert_prints(arguments, shown)
        written = [name for option, name in pairwise(arguments) if option in ("--plot", "--report", "--save")]
        assert all(Path(name).stat().st_size for name in written)


def test_the_readme_shows_the_output_of_its_first_command():
    command = blocks("README.md", "sh")[0].rpartition(".venv/bin/")[2]
    assert blocks("README.md", "console")[0].startswith(f"$ {command}")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "pycon")])
def test_python_examples(page):
    examples = doctest.DocTestParser().get_doctest("\n".join(blocks(page, "pycon")), {}, page, page, 0)
    assert not doctest.DocTestRunner().run(examples).failed


@pytest.mark.parametrize(
    "module",
    [
        ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
        for path in sorted(ROOT.glob("src/**/*.py"))
        if ">>> " in path.read_text(encoding="utf-8")
    ],
)
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(importlib.import_module(module), verbose=False)
    assert attempted
    assert not failed


@pytest.mark.parametrize(("model", "quantity", "posterior"), rows("Model", "Of", "Posterior"))
def test_what_is_solved_exactly(model, quantity, posterior):
    fit = priorly.fit(model)
    answer = fit.ask(quantity)
    assert fit.method == answer.method == "exact"
    assert six_digits(answer.marginal.distribution or f"mean {answer.value}") == posterior


@pytest.mark.parametrize(("model", "method"), rows("Example", "Method"))
def test_what_is_not_solved_exactly(model, method):
    assert priorly.fit(model).method == method


@pytest.mark.parametrize("model", rows("Example"))
def test_an_example_of_the_notation_is_answered(model):
    assert priorly.fit(model).to_dict()["parameters"]


@pytest.mark.parametrize(("model", "words"), rows("Example", "The refusal says"))
def test_a_mistake_is_refused(model, words):
    with pytest.raises(priorly.PriorlyError, match=re.escape(words)):
        priorly.fit(model)


@pytest.mark.parametrize(("question", "method"), rows("Question", "Method"))
def test_which_questions_are_integrated(question, method):
    (_, model, table, *_), _ = next(commands_in(blocks("docs/reference/questions.md", "console")[0]))
    assert priorly.fit(model, table).ask(question).method == method


@pytest.mark.parametrize("name", commands.priorly.commands)
def test_every_option_is_listed(name):
    options = [own.opts[0] for own in commands.priorly.get_command(None, name).params if own.opts[0].startswith("--")]
    page = PAGES["docs/reference/commands.md"].partition(f"\n## {name}\n")[2].partition("\n## ")[0]
    assert [option for option in options if not re.search(f"`{option}[` ]", page)] == []


def test_every_field_is_listed():
    coin = "p ~ Beta(1, 1); x ~ Binomial(20, p); x = 15"
    fit, comparison = priorly.fit(coin).to_dict(), priorly.compare("x ~ Binomial(20, 0.5); x = 15", coin).to_dict()
    words = [*fit, *fit["parameters"]["p"], *comparison, *comparison["models"][0], *comparison["lindley"]]
    assert [word for word in words if not re.search(f"`{word}[` ]", PAGES["docs/reference/commands.md"])] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```", "", PAGES[page], flags=re.MULTILINE | re.DOTALL)
    for link, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = (ROOT / page).parent / link if link else ROOT / page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.r
def test_the_r_examples(tmp_path):
    if not shutil.which("Rscript") or subprocess.run(["Rscript", "-e", "library(jsonlite)"], check=False).returncode:
        give_up = pytest.fail if os.environ.get("PRIORLY_TEST_SERVERS") == "required" else pytest.skip
        give_up("R or its package jsonlite is missing")
    (tmp_path / "page.R").write_text("\n".join(blocks("docs/how-to/other-programs.md", "r")), encoding="utf-8")
    path = f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"
    assert (
        subprocess.run(["Rscript", tmp_path / "page.R"], env={**os.environ, "PATH": path}, check=False).returncode == 0
    )
