from pathlib import Path

from debriefd.outputs.plugins.base import Output
from debriefd.processors.session import Session
from debriefd.store.write_ups import report_paths


class Report(Output):
    kind = "report"
    title = "report"

    def file(self, session: Session) -> tuple[Path, bytes]:
        from debriefd.outputs.report.text import render_report
        from debriefd.summary.session import figures_of

        who = session.main.identity
        path, _ = report_paths(self.config, who.agent, who.id)
        return path, render_report(session, figures_of(self.config, session), raw_counts=True).encode()
