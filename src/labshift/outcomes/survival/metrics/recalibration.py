"""OLD."""

from labshift.outcomes.survival.recalibration import HazardRecalibration

fit_hazard_recalibration = HazardRecalibration.fit
