"""The rounds at which a boosted fit may stop early."""

_RATIO = 1.15


def checkpoint_rounds(least: int, most: int) -> list[int]:
    """Up to `most`, in steps that start at `least` and grow with the rounds."""
    rounds = [least]
    while rounds[-1] < most:
        rounds.append(max(rounds[-1] + least, round(rounds[-1] * _RATIO)))
    return [min(count, most) for count in rounds]
