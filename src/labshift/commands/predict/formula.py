"""What a formula predicts. It knows no training data, so it can neither fill gaps nor object."""

import numpy as np
import pandas as pd

from labshift.commands.next_step import led_by_verdict
from labshift.commands.predict import analysis, page
from labshift.commands.saved import rule, subtitle
from labshift.core.claim import plain
from labshift.core.cohort import Cohort
from labshift.core.errors import counted, listed
from labshift.intake.existing import gap_findings
from labshift.intake.read import Intake
from labshift.predictors.formula import Formula
from labshift.reporting.document import Bullets, Document, Section, ShownTable

_COMPARE = "A formula cannot check the table's units and codes, so compare them with its source."


def document(formula: Formula, intake: Intake, known: Cohort | None) -> Document:
    cohort, names = intake.cohort, np.array(intake.cohort.names)
    risk = formula.risk(cohort)
    lost = np.isnan(risk)
    notes = [
        f"no value for {listed(names[gaps], 5)}" if unscored else ""
        for unscored, gaps in zip(lost, np.isnan(cohort.markers), strict=True)
    ]
    verdict = [page.count(formula, risk)]
    if lost.any():
        verdict.append(
            f"{counted(int(lost.sum()), 'row has', 'rows have')} no risk, as a formula cannot fill "
            "in a missing value. The note column names the markers."
        )
    verdict += [f"{summary}." for summary in page.summary(formula, risk)]
    answered = len(verdict)
    verdict += [rule(formula), _COMPARE, page.FIND_THEM]
    terms = [(text, str(weight).replace("-", "−")) for text, weight in formula.terms.items()]
    frame = pd.DataFrame(terms, columns=["Term", "Coefficient"])
    report = Document(
        title="Predictions from a formula",
        subtitle=subtitle(formula),
        verdict=plain(verdict),
        sections=[
            *page.risks(formula, risk),
            Section("The formula", [ShownTable("terms", "Its terms, as they were read", frame)]),
            Section("Data", [Bullets(intake.account)]),
        ],
        findings=tuple(gap_findings(formula.name, cohort, lost, "given no risk")),
        appendix=[Section("Methods", [formula.description])],
        tables={"predictions": analysis.predictions(formula, intake, risk, notes, known)},
    )
    return led_by_verdict(report, _COMPARE, sentences=answered)
