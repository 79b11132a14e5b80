from collections import Counter

import pytest

TALLY = Counter()


@pytest.fixture
def tally():
    """Counts cases by (source, outcome), for the summary."""
    return TALLY


def pytest_terminal_summary(terminalreporter):
    for source in dict.fromkeys(source for source, _ in TALLY):
        counts = {outcome: n for (each, outcome), n in TALLY.items() if each == source}
        terminalreporter.write_line(f"\n{source}: {sum(counts.values())}")
        for outcome, count in sorted(counts.items(), key=lambda item: -item[1]):
            terminalreporter.write_line(f"{count:8}  {outcome}")
