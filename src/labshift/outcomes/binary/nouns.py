"""The words for a binary outcome."""

from labshift.core.nouns import Nouns


class BinaryNouns(Nouns):
    level = rate = "prevalence"
    share = "share of cases"
    scale = "odds"
    regression = "logistic"
    labelled = "labelled samples"
    classes = "cases from controls"
