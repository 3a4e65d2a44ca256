"""What `summarise` returns."""

from labshift.commands.result import Result, text_writer
from labshift.evaluation.sharing.summary import SiteFile
from labshift.reporting.document import Document
from labshift.storage.run_folder import Writer
from labshift.storage.run_record import Record
from labshift.storage.site_summary import FILE_NAME, summary_text


class SummaryResult(Result):
    """A result that holds a site's summary. `pool` takes it, or the file that `save` writes."""

    def __init__(self, document: Document, record: Record, site_summary: SiteFile) -> None:
        super().__init__(document, record)
        self.site_summary = site_summary

    @property
    def text(self) -> str:
        """The content of `site-summary.json`."""
        return summary_text(self.site_summary)

    def _files(self) -> dict[str, Writer]:
        return super()._files() | {FILE_NAME: text_writer(self.text)}
