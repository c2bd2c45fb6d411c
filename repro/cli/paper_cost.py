"""What `repro all` says last: how to run the papers' own sizes, and what that takes."""

import logging

log = logging.getLogger(__name__)

# From `repro all --profile paper --dry-run`, which is too slow to run after every `repro all`.
RUNS, CORE_YEARS, GIGABYTES = 3483, 5.5, 63


def say_what_the_papers_sizes_take() -> None:
    log.info(
        "For the papers' own sizes: repro all --profile paper\n"
        "That is %s runs, about %s GB of disk, and about %s years of one CPU core (AMD Zen 5). "
        "Add --dry-run to time it on this machine.",
        *(RUNS, GIGABYTES, CORE_YEARS),
    )
