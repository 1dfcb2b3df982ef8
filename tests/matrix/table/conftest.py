import pytest

from gpumatrix._table.from_records import load_table
from gpumatrix._table.rollup import overviews
from tests.support.records import target, write_record


class Runs:
    """A folder of records, and what the table makes of them."""

    def __init__(self, folder):
        self.folder = folder

    def add(self, *results, **run):
        return write_record(self.folder, results, **run)

    def table(self):
        return load_table([self.folder])

    def cell(self, check, cc="6.1", os="linux", variant="", stack="main"):
        return self.table().cell(check, target(cc, os, variant), stack)

    def headline(self, *place, **keywords):
        cell = self.cell(*place, **keywords)
        return cell.status, cell.evidence

    def roll_up(self, feature, arch="pascal", os="linux", stack="main"):
        overview = next(each for each in overviews(self.table()) if (each.label, each.os) == (stack, os))
        group = next(group for group in overview.groups if (group.arch, group.variant) == (arch, ""))
        return group.rows[overview.features.index(feature)]


@pytest.fixture
def runs(tmp_path):
    return Runs(tmp_path / "runs")
