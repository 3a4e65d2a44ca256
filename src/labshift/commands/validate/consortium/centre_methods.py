"""What the Methods of a pooled validation say beyond those of `validate`."""

from collections.abc import Iterator, Sequence

from labshift.core.errors import listed
from labshift.storage.site_summary import SiteFile
from labshift.storage.site_versions import by_hazards


def methods(sites: Sequence[SiteFile]) -> Iterator[str]:
    current = all(site.version > 1 for site in sites)
    rounded = "rounded to a twentieth of those or more coarsely" if current else "rounded"
    yield (
        "No patient's data left a site. Each sent estimates with their standard errors, "
        f"{rounded}, and counts in wide bands of risk, which stood in for the smooth curves."
    )
    old = [site for site in sites if by_hazards(site)]
    risks = sites[0].models[0].kind != "score"
    if sites[0].timed and len(old) < len(sites):
        yield "Each site's censoring was tested and modelled on its own rows alone."
    if old and len(old) < len(sites):
        yield (
            f"The exception was {listed(site.site for site in old)}, where an earlier release took "
            "the weights from the reverse Kaplan-Meier curve without a test."
        )
        if risks:
            yield "The calibration intercept and slope, and the refits, are of the other sites."
    elif old and risks:
        yield (
            "Discrimination was measured by the cumulative/dynamic area under the ROC curve (AUC) "
            "and Uno's C up to that time, and overall accuracy by the Brier score, with variances "
            "from influence functions. Calibration was measured by the observed risk over the mean "
            "predicted risk (observed/expected), and by a shift in the risks' complementary "
            "log-log (the intercept): Breslow's estimate or, with competing events, the shift that "
            "made the two equal. Refits were by proportional hazards."
        )
