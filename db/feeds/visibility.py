from enum import StrEnum


class Visibility(StrEnum):
    SHARED = "shared"  # every reader follows the feed, unless they mute it
    OPT_IN = "opt-in"
    PERSONAL = "personal"  # a public URL, visible only to the readers who added it
    PRIVATE = "private"  # visible only to its owner
