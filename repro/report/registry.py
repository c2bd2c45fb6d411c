"""Each game's reporter, under the name in its records."""

from repro.report.findings import Reporter
from repro.report.signaling.reporter import report_signaling
from repro.report.zipf.reporter import report_zipf
from repro.report.zipf.untrained import report_untrained

REPORTERS: dict[str, Reporter] = {
    "signaling": report_signaling,
    "zipf": report_zipf,
    "zipf-untrained": report_untrained,
}
