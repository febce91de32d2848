from pathlib import Path

from debriefd.daemon.delivery.outputs.base import Output
from debriefd.daemon.storage.write_ups import report_paths
from debriefd.processors.session import Session


class Report(Output):
    kind = "report"
    title = "report"

    def file(self, session: Session) -> tuple[Path, bytes]:
        from debriefd.daemon.overview.session import figures_of
        from debriefd.outputs.session.report import render_report

        who = session.main.identity
        path, _ = report_paths(self.config, who.agent, who.id)
        return path, render_report(session, figures_of(self.config, session), raw_counts=True).encode()
