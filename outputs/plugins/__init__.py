"""What a session leads to, one output to a file. Their formats are in the top-level `outputs`."""

from debriefd.outputs.plugins.base import Output
from debriefd.outputs.plugins.index import ErrorIndex
from debriefd.outputs.plugins.log import ReflectionLog
from debriefd.outputs.plugins.notifications import Notifications
from debriefd.outputs.plugins.report import Report
from debriefd.outputs.plugins.timeline import Timeline

OUTPUTS: tuple[type[Output], ...] = (Notifications, ReflectionLog, ErrorIndex, Report, Timeline)
