"""How many random cases the slow tests try."""

import os


def cases(usual):
    """THOROUGH=4 in the environment makes it four times as many."""
    return usual * int(os.environ.get("THOROUGH", "1"))
