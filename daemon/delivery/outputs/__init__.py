"""What a session leads to, one output to a file. Their formats are in the top-level `outputs`."""

from debriefd.daemon.delivery.outputs.base import Output
from debriefd.daemon.delivery.outputs.index import ErrorIndex
from debriefd.daemon.delivery.outputs.log import ReflectionLog
from debriefd.daemon.delivery.outputs.notifications import Notifications
from debriefd.daemon.delivery.outputs.report import Report
from debriefd.daemon.delivery.outputs.timeline import Timeline

OUTPUTS: tuple[type[Output], ...] = (Notifications, ReflectionLog, ErrorIndex, Report, Timeline)
