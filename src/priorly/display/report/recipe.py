"""The command and the Python that give a report again. They name no directory and no date."""

import os
import shlex
from typing import NamedTuple

from priorly.display.report.findings import Subject

_REPORT = "report.html"
_TABLE = "table.csv"


class Recipe(NamedTuple):
    command: str | None
    python: str
    remark: str


def recipe(subject: Subject) -> Recipe:
    settings = {"prior": subject.posterior.is_prior or None, **subject.options, "seed": subject.posterior.seed}
    options = {name: value for name, value in settings.items() if value is not None}
    beside, renamed = _beside(subject)
    keywords = [f"{name}={value!r}" for name, value in options.items()] + [f"tables={beside!r}"] * bool(beside)
    asks, level = [answer.question for answer in subject.answers], float(subject.level)
    report = f"fit.report({_REPORT!r}, level={level!r}{f', asks={asks!r}' * bool(asks)})"
    if subject.model_text is None:
        fit = f"fit = priorly.fit_density({', '.join(['log_density', 'start', 'bounds=bounds', *keywords])})"
        remark = "The function, its start and its bounds are not recorded here, and have to be given again."
        return Recipe(None, f"import priorly\n\n{fit}\n{report}", remark)
    paths, model = _paths(subject), subject.model_text
    unfiled = not paths and subject.has_table
    data = ["table"] if unfiled else [repr(paths if len(paths) > 1 else paths[0])] if paths else []
    fit = f"fit = priorly.fit({', '.join(['model', *data, *keywords])})"
    flags = [[f"--{name}"] if value is True else [f"--{name}", str(value)] for name, value in options.items()]
    flags += [["--with", f"{name}={file}"] for name, file in beside.items()]
    lines = [
        ["priorly", "fit", model.strip(), *([_TABLE] if unfiled else paths)],
        *(["--ask", question] for question in asks),
        [*(word for flag in flags for word in flag), "--level", repr(level), "--report", _REPORT],
    ]
    return Recipe(
        " \\\n  ".join(map(shlex.join, lines)),
        f"import priorly\n\nmodel = {_literal(model.strip())}\n{fit}\n{report}",
        " ".join(filter(None, [_remark(paths, unfiled), *renamed])),
    )


def _paths(subject: Subject) -> list[str]:
    """Files of one name came from different folders, which numbers stand for."""
    names = [file.name for file in subject.files]
    if len(set(names)) < len(names):
        return [f"{position}/{name}" for position, name in enumerate(names, 1)]
    return list(map(_path, names))


def _beside(subject: Subject) -> tuple[dict[str, str], list[str]]:
    """The path of each further table; and a remark on those that are not one file with a name of its own."""
    names, paths, remarks = [file.name for file in subject.all_files], {}, []
    for title, files in subject.other_files.items():
        if len(files) == 1 and names.count(files[0].name) == 1:
            paths[title] = _path(files[0].name)
        else:
            paths[title] = f"{title}/{files[0].name}" if len(files) == 1 else f"{title}.csv"
            remarks.append(f"Give the table {title} again as {paths[title]}.")
    return paths, remarks


def _path(name: str) -> str:
    return os.path.join(".", name) if name != "-" and name.startswith(("-", "~")) else name


def _remark(paths: list[str], unfiled: bool) -> str:
    if unfiled:
        return (
            "The rows came from Python and not from a file, so they have no fingerprint here. Give them again as "
            f"table or, for the command, as {_TABLE}."
        )
    if "-" in paths:
        return "The name - stands for standard input: pipe the same table in."
    if any(path.startswith("1/") for path in paths):
        return "Some files share a name, so put each in a folder of its own, numbered in the order of this list."
    return "Run the command or the Python in a folder that holds the data." if paths else ""


def _literal(text: str) -> str:
    """Python for a text, with its lines kept as lines."""
    plain = text.replace("\n", "").isprintable() and "\\" not in text and '"""' not in text and text[-1] != '"'
    return f'"""{text}"""' if plain and "\n" in text else repr(text)
