"""End a report with the text for a paper: methods, results, a checklist and the references."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from labshift.core.errors import listed
from labshift.core.version import __version__
from labshift.reporting.document import Document, Figure, Section, ShownTable
from labshift.reporting.paper.checklist import checklist
from labshift.reporting.paper.data import Data
from labshift.reporting.paper.references import GUIDELINES, Bibliography
from labshift.reporting.words import UNDEFINED

TOP = "The top"


def with_paper(
    document: Document,
    data: Data,
    *,
    methods: Sequence[str],
    results: Sequence[str],
    seed: int,
    topics: Collection[str] | None,
) -> Document:
    """The document with its appendix.

    Args:
        document: All the rest of the report.
        data: Gives the first paragraph of the methods.
        methods: The paragraphs that follow it.
        results: The paragraphs of the results.
        seed: The run's.
        topics: Which of `training`, `testing`, `pooling`, `updating` and `subgrouping` the methods
            cover. None if the guidelines for prediction models do not apply.
    """
    sources = Bibliography()
    software = f"The analysis used labshift {__version__} with seed {seed}."
    *paragraphs, last = (sources.cited(text) for text in methods if text)
    sections = [
        Section("Methods", [data.methods(), *paragraphs, f"{last} {software}"]),
        Section("Results", [*filter(None, results)]),
    ]
    if topics is not None:
        sections.append(_checklist(document, data, topics, sources))
    if sources.entries:
        sections.append(Section("References", sources.entries))
    return replace(document, appendix=sections)


def _checklist(
    document: Document, data: Data, topics: Collection[str], sources: Bibliography
) -> Section:
    guidelines = [*GUIDELINES][: 2 if len(data.sites) > 1 else 1]
    guidelines += ["REMARK"] if data.guidelines else []
    places = dict.fromkeys(["methods", *topics], "Methods") | dict(_places(document))
    if len(data.sites) > 1 and "pooling" in topics:
        places["between_sites"] = "Results"
        if "training" in topics and "characteristics" in places:
            places["comparing"] = places["characteristics"]
    if len(data.flows) > 1 and "characteristics" in places:
        places["comparing"] = places["characteristics"]
    table = checklist(guidelines, places, trained="training" in topics)
    answered = int((table.frame["Where it is here"] != UNDEFINED).sum())
    named = listed(f"{name} {sources.cite(GUIDELINES[name])}" for name in guidelines)
    opening = (
        f"These are the items of {named}. This report answers {answered} of the "
        f"{len(table.frame)}, wholly or in part. The rest ask what a table cannot tell, such as "
        "how patients were recruited and measured, so you must write them."
    )
    return Section("Reporting checklist", [opening, table])


def _places(document: Document) -> Iterator[tuple[str, str]]:
    for section in document.body:
        for block in section.blocks:
            if isinstance(block, Figure | ShownTable):
                yield block.name, section.title
    yield from ((top.name, TOP) for top in (document.headline, document.lead_figure) if top)
    if document.notes:
        yield "findings", "Findings"
