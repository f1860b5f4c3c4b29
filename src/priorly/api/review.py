"""What `Fit.check` returns."""

from typing import Any

from priorly.analyses.review import Findings
from priorly.api.result import Result, Text
from priorly.display.layout import join, section_lines
from priorly.display.review import review_record, review_sections


class Review(Result):
    """`findings` has the checks of fit, the leave-one-out scores, the sensitivities and each prior's influence."""

    def __init__(self, findings: Findings) -> None:
        self.findings, self.sections = findings, review_sections(findings)

    @property
    def alarming(self) -> bool:
        return any(section.alarming for section in self.sections)

    def summary(self) -> Text:
        return Text(join(*map(section_lines, self.sections)))

    def to_dict(self) -> dict[str, Any]:
        return review_record(self.findings)
