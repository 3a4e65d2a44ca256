"""Names that mark a column as follow-up where its values may not."""

import re
from collections.abc import Sequence

STANDARD_NAMES = {
    "TCGA": (
        "tumor_status",
        "paper_vital_status",
        "progression_or_recurrence",
        *("DSS.cr", "DFI.cr", "PFI.cr", "DSS.time.cr", "DFI.time.cr", "PFI.time.cr"),
        "person_neoplasm_cancer_status",
        "new_tumor_event*",
        "new_neoplasm_event*",
        "days_to_new_tumor_event*",
        "treatment_outcome_first_course",
        "primary_therapy_outcome_success",
    ),
    "cBioPortal": (
        "Patient's Vital Status",
        "Last Communication Contact from Initial Pathologic Diagnosis Date",
        "Last Alive Less Initial Pathologic Diagnosis Date Calculated Day Value",
    ),
    "SEER": (
        "Survival months*",
        "Vital status recode*",
        "End Calc Vital Status*",
        "SEER cause-specific death classification",
        "SEER other cause of death classification",
        "COD to site rec*",
        "Year of follow-up recode",
        "Month of follow-up recode",
        "Year of death recode",
        *("SRV_TIME_MON*", "STAT_REC", "VSRTSADX", "ODTHCLASS", "CODPUB*"),
    ),
    "CDISC": (
        *("EVNTDESC", "CNSDTDSC", "SRCDOM", "SRCVAR", "TRTDUR*", "LSTALVDT", "LDDTH*"),
        *("DTHFL", "DTHDT*", "DTHADY", "DTHCAUS", "DTHCAT", "DTHCGR*", "DTHDOM"),
        *("DTH30FL", "DTHA30FL", "DTHB30FL", "EOSSTT", "EOTSTT", "EOSDY", "DCSREAS*"),
    ),
}
"""Beyond those that are made of the words below. Case and signs aside; * is any ending."""

_STANDARD = re.compile(
    "|".join(
        re.sub(r"[^a-z\d*]", "", name.lower()).replace("*", ".*")
        for names in STANDARD_NAMES.values()
        for name in names
    )
)
_ENDPOINT = "os|pfs|dfs|rfs|dss|efs|css|mfs|dmfs|drfs|bcss|pfi|dfi|ttp|tte|fu|fup"
_AFTERWARDS = (
    "survival|surv|survived|follow|followup|censor|censored|censoring|cens|cnsr|futime|fustat"
    "|death|dead|died|deceased|alive|mortality|vital"
)
_EVENT = "relapse|recurrence|recur|progression|progress|metastasis|event|contact"  # or history
_TIME = "times?|days?|weeks?|wks?|months?|mos?|mths?|years?|yrs?|duration|dur|length"
_STATE = "status|stat|event|ind|indicator|flag"
_FILLER = (
    "to|of|in|at|on|until|up|last|free|overall|disease|specific|distant|local|cancer|all|cause"
    "|hospital|first|known|total|t|e|d|m|y"
)
_WORD = re.compile(
    "|".join(
        sorted(f"{_ENDPOINT}|{_AFTERWARDS}|{_EVENT}|{_TIME}|{_STATE}".split("|"), key=len)[::-1]
    )
)
_KNOWN = re.compile(rf"(?:{_WORD.pattern})+|{_FILLER}|\d+")
_OBSERVED = "obs|observed|observation|study|elapsed|risk|person|stop|end|exit|total|in|at|on|of|to"
_BARE_TIME = re.compile(
    rf"(?:{_OBSERVED})*(?:[a-z]?(?:time|years)|{_TIME}|period|fu|(?:surv)?t)(?:{_TIME}|{_OBSERVED}|[dmy\d])*"
)
_LONGEST = 80  # letters; it bounds the time that the patterns can take


def _letters(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())[:_LONGEST]


def _words(name: str) -> list[str]:
    """The name's words, if all of them speak of follow-up: 'death receptor 5' has none."""
    if not _WORD.search(name.lower()):
        return []
    parts = re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    if len(name) > _LONGEST or not all(len(p) <= 20 and _KNOWN.fullmatch(p) for p in parts):
        return []
    return [
        word
        for part in parts
        for word in ([part] if re.fullmatch(rf"{_FILLER}|\d+", part) else _WORD.findall(part))
    ]


def _has(words: Sequence[str], kind: str) -> bool:
    return any(re.fullmatch(kind, word) for word in words)


def names_follow_up(name: str) -> bool:
    """An export may join a field to its table, as in `demographic.days_to_death`."""
    fields = [part for part in name.split(".") if "_" in part and part != name]
    return any(map(_is_follow_up, [name, *fields]))


def _is_follow_up(name: str) -> bool:
    if _STANDARD.fullmatch(_letters(name)):
        return True
    if not (words := _words(name)):
        return False
    has_duration, stated = _has(words, _TIME), _has(words, _STATE)
    if _has(words, _AFTERWARDS):
        return "vital" not in words or stated
    if _has(words, _ENDPOINT):
        return has_duration or stated or is_bare_endpoint(name)
    if "free" in words:
        return _has(words, _EVENT) or ("disease" in words and (has_duration or stated))
    return _has(words, _EVENT) and (has_duration or (stated and len(words) > 1))


def is_bare_endpoint(name: str) -> bool:
    """As OS and EFS are. Some are genes too, and FU is a drug."""
    return _letters(name) in _ENDPOINT.split("|") and _letters(name) != "fu"


def is_bare_time(name: str) -> bool:
    """Whether a name says no more than 'a length of time', as `years` and `obs_time` do."""
    return len(name) <= 30 and bool(_BARE_TIME.fullmatch(_letters(name)))


def names_an_event(name: str) -> bool:
    return _has(_words(name), f"{_AFTERWARDS}|{_ENDPOINT}|{_EVENT}") or _letters(name) == "status"
