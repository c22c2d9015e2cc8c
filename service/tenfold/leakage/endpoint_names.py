"""How strongly column names suggest a follow-up time, an event flag, or a pair of the two."""

import re
from enum import IntEnum
from functools import lru_cache


class NameMatch(IntEnum):
    NONE = 0
    LIKELY = 1
    """The data must support it."""
    CONVENTIONAL = 2


_ENDPOINT = "os|pfs|pfi|dfs|dfi|rfs|dss|efs|dmfs|surv(ival)?|overallsurvival|fu|followup"
_UNIT = "time|days?|weeks?|months?|years?|yrs"
_EVENT = "status|stat|event|dead|death|died|cens(or(ed|ing)?)?|delta"
_CONVENTIONAL_TIME = re.compile(
    rf"[a-z]?time(in)?({_UNIT})?|({_ENDPOINT}|{_EVENT})(in)?({_UNIT}){{1,2}}"
    rf"|({_UNIT})(to[a-z]+|(of)?({_ENDPOINT}))|{_ENDPOINT}|duration|tte|t?stop"
)
_CONVENTIONAL_FLAG = re.compile(
    rf"(is|vital|{_ENDPOINT}|{_EVENT})?({_EVENT})(observed|indicator|flag)?|{_ENDPOINT}"
    r"|relapsed?|recur(rence)?|progression|observed"
)
_LIKELY_TIME = re.compile(
    r"(days|weeks|months|years)|l?dur(at(ion)?)?|tt[a-z]|t\d"
    r"|(len|length)?(of)?fol(low(up)?)?[a-z]*|surv(iv(al)?)?[a-z]{0,4}"
)
_LIKELY_FLAG = re.compile(
    r"([a-z]{0,4}(stat(us)?|event|cens(or(ed)?)?|death|dead|died)|alive|surviv(ed|al)|mort(ality)?"
    r"|fail(ed|ure)?|rel(apsed?)?|rec(ur(red|rence)?)?|prog(ressed)?|(re)?arrest(ed)?"
    r"|reject(ed|ion)|(re)?infect(ed|ion)?)\d?|d\d"
)
_TIME_WORD = re.compile(rf"{_UNIT}|hours?|dur|surv|follow|^t[a-z0-9]$")
_TIME_AFFIX = re.compile(rf"^t(?=.$)|({_UNIT})(to(?=...)|until)?")
_FLAG_AFFIX = re.compile(
    r"^d(?=.$)|status|stat$|event|cens(or(ed|ing)?)?|delta|indicator|flag|(?<=[._])s$"
)
_MAX_PREFIX_LENGTH = 4


@lru_cache(maxsize=2**16)
def match_time_name(name: str) -> NameMatch:
    return _match_name(name, _CONVENTIONAL_TIME, _LIKELY_TIME)


@lru_cache(maxsize=2**16)
def match_flag_name(name: str) -> NameMatch:
    return _match_name(name, _CONVENTIONAL_FLAG, _LIKELY_FLAG)


def mentions_time(name: str) -> bool:
    """Return whether `name` could be any kind of time, such as `week` or `yearsSmoking`."""
    return bool(match_time_name(name) or _TIME_WORD.search(_normalize(name)))


def are_names_paired(time_name: str, flag_name: str) -> bool:
    """Return whether both name one endpoint, as `ta` and `da` or `edrel` and `rel` do."""
    time_stem, has_time_affix = _strip_affix(_TIME_AFFIX, time_name)
    flag_stem, has_flag_affix = _strip_affix(_FLAG_AFFIX, flag_name)
    is_event = bool(match_flag_name(flag_name))
    if not flag_stem or not time_stem.endswith(flag_stem):
        return False
    if time_stem == flag_stem:
        return is_event or (has_flag_affix and (has_time_affix or flag_name.endswith(".s")))
    return is_event and len(time_stem) - len(flag_stem) <= _MAX_PREFIX_LENGTH <= len(time_stem)


def have_matching_stems(time_name: str, flag_name: str) -> bool:
    """Return whether the time's stem abbreviates the flag's, as `rtime` does `recur`."""
    time_stem = _strip_affix(_TIME_AFFIX, time_name)[0]
    flag_stem = _strip_affix(_FLAG_AFFIX, flag_name)[0]
    return flag_stem.startswith(time_stem) if time_stem else not flag_stem


def _match_name(name: str, conventional: re.Pattern[str], likely: re.Pattern[str]) -> NameMatch:
    if conventional.fullmatch(re.sub(r"[^a-z]", "", name.lower())):
        return NameMatch.CONVENTIONAL
    return NameMatch.LIKELY if likely.fullmatch(_normalize(name)) else NameMatch.NONE


def _strip_affix(affix: re.Pattern[str], name: str) -> tuple[str, bool]:
    """Return the normalized `name` without `affix`, and whether it had one."""
    stem, count = affix.subn("", name.lower())
    return _normalize(stem), count > 0


def _normalize(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())
