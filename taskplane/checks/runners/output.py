"""Applying every runner's reader to a command's output, as a command may start any of them."""

import re
from collections.abc import Sequence

from taskplane.checks.report import TestReport, sum_reports
from taskplane.checks.runners import compiled, javascript, python

_READERS = (
    python.read_pytest,
    python.read_unittest,
    javascript.read_jest,
    javascript.read_vitest,
    javascript.read_mocha,
    javascript.read_tap,
    javascript.read_node_spec,
    compiled.read_cargo,
    compiled.read_nextest,
    compiled.read_go,
    compiled.read_maven,
)
# `pnpm -r` runs packages concurrently, and starts each line with the package and the script.
PACKAGE_PREFIX = re.compile(r"(\S+) test[\w:-]*:(?: |$)")
_PACKAGE_START = re.compile(r"(\S+) test[\w:-]*\$ ")
_PACKAGES_STOPPED = "ERR_PNPM_RECURSIVE_RUN_FIRST_FAIL"


def read_output(lines: Sequence[str]) -> TestReport:
    by_package: dict[str, list[str]] = {"": []}
    for line in lines:
        if start := _PACKAGE_START.match(line):
            by_package.setdefault(start[1], [])
        elif (prefix := PACKAGE_PREFIX.match(line)) and prefix[1] in by_package:
            by_package[prefix[1]].append(line[prefix.end() :])
        else:
            by_package[""].append(line)
    reports = [read(package_lines) for package_lines in by_package.values() for read in _READERS]
    return sum_reports([*reports, TestReport(cut_short=any(_PACKAGES_STOPPED in line for line in lines))])
