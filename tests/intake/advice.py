"""Following the advice of a message, as its reader would."""

import re
import shlex

_WORD = r"""(?:'[^']*'|"[^"]*"|[^\s'"])+"""


def advised(message, option):
    """The option as the message first gives it, as keywords."""
    typed = re.search(rf"--{option} ({_WORD})", str(message))[1].rstrip(".,")
    return {option: shlex.split(typed)[0]}
