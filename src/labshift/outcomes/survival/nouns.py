"""The words for a time to an event."""

from typing import Any

from labshift.core.nouns import Nouns
from labshift.reporting.words import time_words


class SurvivalNouns(Nouns):
    level = "risk"
    share = "observed risk"
    rate = "risk by the horizon"
    on_link = " on the complementary log-log scale"
    scale = "hazard"
    regression = "Cox"
    labelled = "patients with follow-up"
    needed = ("outcome", "time")

    def __init__(self, owner: Any) -> None:
        horizon = time_words(owner.horizon)
        self.at, self.by = f" at time {horizon}", f" by time {horizon}"
        self.by_short = f" by {horizon}"
        self.classes = f"those with the event{self.by} from the rest"
