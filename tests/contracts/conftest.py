import textwrap

import pytest

from tracetui import check


@pytest.fixture
def contract(tmp_path):
    """Writes a contract, from indented text or from bytes as they are, and returns its path."""

    def contract(text):
        path = tmp_path / "contract.yaml"
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode())
        return path

    return contract


@pytest.fixture
def checked(contract, write):
    return lambda text, *records: check(contract(text), write(*records))


@pytest.fixture
def broken(checked):
    """The rule and the span id of every violation."""

    def broken(text, *records):
        report = checked(text, *records)
        found = [(violation.rule, violation.span_id) for run in report.runs for violation in run.violations]
        assert report.passed == (not found)
        return found

    return broken
