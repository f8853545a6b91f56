"""Reading the columns that say whether a host is up and in service."""

import re
from collections.abc import Iterable, Mapping

UP, DOWN, DISABLED = "up", "down", "disabled"
UNKNOWN = "unknown"

_YES = {"true", "yes", "y", "1", "x", "ja", "wahr", "on"}
_NO = {"false", "no", "n", "0", "nein", "falsch", "off", "none", "na", "null", ""}
_WORDS = {
    UP: "up ok on online active alive enabled ready running connected poweredon poweron healthy "
    "normal green yellow available operational inservice inuse prod production live deployed "
    "normaloperation acropolisnormal notinmaintenance nomaintenance true yes",
    DOWN: "down off offline dead error failed failure fault faulty broken critical red notready "
    "disconnected notresponding nonresponsive nonoperational unreachable unavailable poweredoff "
    "poweroff shutdown shutoff stopped forceddown false no",
    DISABLED: "disabled inactive maintenance maint maintenancemode inmaintenance "
    "inmaintenancemode undermaintenance preparingformaintenance prepareformaintenance standby "
    "drain draining drained cordoned readyschedulingdisabled quarantine quarantined outofservice "
    "decommissioned decommissioning retired planned staged",
}
_MEANINGS = {word: meaning for meaning, words in _WORDS.items() for word in words.split()}
# Under any heading, these say that a host is out.
_ALARMING = re.compile(r"down|offline|(in|under)?maintenance|notresponding|decommissioned")
# Under a heading of state, so does a remark that has one of these.
_IN_A_REMARK = re.compile(r"down|offline|maint|respon|repair|fail|error|disabled|broken|defect")

_IS = r"(is_|in_|under_|host_|node_|service_)*"
# What a column of yes and no means when it says yes, and when it says no.
_FLAGS = {
    re.compile(_IS + "(maintenance|maint|quarantine)(_mode|_state|_status)?"): (DISABLED, UP),
    re.compile(_IS + "(disabled|draining|drained|cordoned|unschedulable|retired)"): (DISABLED, UP),
    re.compile(_IS + "(down|forced_down|offline|degraded)"): (DOWN, UP),
    re.compile(_IS + "(enabled|active|schedulable|service)"): (UP, DISABLED),
    re.compile(_IS + "(up|online|ready|alive|connected|reachable|healthy|powered_on)"): (UP, DOWN),
}
# The host's own state, as opposed to `kdump_status` or `ha_state`.
_OF = "host|node|hypervisor|server|compute|service|resource|runtime|admin|oper(ational)?|overall"
_STATE = re.compile(
    rf"(({_OF}|current|lifecycle|health|power|connection)_?)*(state|status|health)"
    "|power|connection|condition|lifecycle"
)
_LIKE_STATE = re.compile(r"state|status|maint|health|abled|drain|cordon|o(n|ff)line|down|decomm")


def looks_like_state(column: str) -> bool:
    return bool(_LIKE_STATE.search(column) or _is_flag(column) or _STATE.fullmatch(column))


def meanings_in(column: str, cells: Iterable[str]) -> dict[str, str] | None:
    """What each of a column's values says of a host. None if the column cannot be understood."""
    flag = _is_flag(column)
    if not (flag or _STATE.fullmatch(column)):
        return None
    words = {cell: _word(cell) for cell in cells}
    if flag:
        yes, no = flag
        # A remark such as "until Friday" under `maintenance` is a yes.
        meanings = dict.fromkeys(_YES, yes) | dict.fromkeys(_NO, no)
        if yes != UP:
            meanings |= {"enabled": yes, "active": yes, "disabled": no, "inactive": no}
        other = UNKNOWN if yes == UP else yes
        return {cell: meanings.get(w) or _MEANINGS.get(w, other) for cell, w in words.items()}
    is_understood = (word in _MEANINGS or _IN_A_REMARK.search(word) for word in words.values())
    if words and not any(is_understood):
        return None
    return {cell: _MEANINGS.get(word, UNKNOWN) for cell, word in words.items()}


def alarms_in(cells: Iterable[str]) -> dict[str, str]:
    """For a column that is not understood: the values that can only mean that a host is out."""
    return {cell: UNKNOWN for cell in cells if _ALARMING.fullmatch(_word(cell))}


def conditions_of(meanings: Iterable[str], known: Mapping[str, str]) -> dict[str, str]:
    """Add to a host's conditions. Whatever says that it takes no VMs prevails."""
    conditions = dict(known)
    for meaning in meanings:
        if meaning == DISABLED:
            conditions["HypervisorDisabled"] = "True"
        elif meaning != UP and conditions.get("Ready") != "False":
            conditions["Ready"] = "False" if meaning == DOWN else "Unknown"
    return dict(sorted(conditions.items()))


def _word(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.casefold())


def _is_flag(column: str) -> tuple[str, str] | None:
    return next((meaning for like, meaning in _FLAGS.items() if like.fullmatch(column)), None)
