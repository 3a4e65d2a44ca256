"""Tell times in another unit from a real difference in risk."""

import math

from labshift.core.errors import InputError

OTHER_UNIT = 6
"""Weeks against days is 7, and months against years 12."""


def refuse_other_unit(
    followed: float, usual: float, observed: float, expected: float, here: str, there: str
) -> None:
    """Refuse follow-up that differs over sixfold, where that factor would repair the risks.

    Times in a unit that is k times smaller put the horizon k times earlier, which divides the
    cumulative hazard by about k.

    Args:
        followed: Any summary of how long these patients were followed.
        usual: The same summary where the unit is taken as right.
        observed: These patients' risk by the horizon.
        expected: The mean risk that the model gave them.
        here: Names these patients, as in "At site 'A'".
        there: Names the source of `usual`, as in "in the training of lasso".
    """
    if not (followed > 0 and usual > 0 and 0 < expected < 1):
        return
    factor = followed / usual
    hazards = math.inf if observed >= 1 else math.log1p(-observed) / math.log1p(-expected)
    # The factor brings the ratio of hazards nearer to 1 if that lies past their geometric middle.
    repaired = hazards * math.sqrt(factor)
    if (factor > OTHER_UNIT and repaired < 1) or (factor < 1 / OTHER_UNIT and repaired > 1):
        raise InputError(
            f"{here}, follow-up runs to about {float(f'{followed:.2g}'):g}, against "
            f"{float(f'{usual:.2g}'):g} {there}, and {observed:.0%} had the event by the horizon "
            f"where {expected:.0%} were predicted. So the times seem to be in another unit, such "
            "as months for years. Convert them to the model's unit or, if they are in it already, "
            "give --same-time-unit."
        )
