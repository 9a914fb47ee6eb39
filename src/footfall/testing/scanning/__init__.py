"""Faults that show in any run, found without a test being written. docs/scanning.md lists the checks."""

from footfall.testing.scanning.reports import ScanFinding, ScanReport, Scans
from footfall.testing.scanning.verbs import scan, scan_all

__all__ = ["ScanFinding", "ScanReport", "Scans", "scan", "scan_all"]
