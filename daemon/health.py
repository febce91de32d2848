"""What is wrong at the moment. Each fault is logged when it begins and when it clears, not in between."""

from debriefd.daemon.logs import logger
from debriefd.sources.text import label

_LOGGED = 50


class Health:
    def __init__(self) -> None:
        self.problems: dict[str, str] = {}
        """By subject: a path, or the name of an output."""

    def warn(self, subject: str, problem: str) -> None:
        subject, problem = label(subject), label(problem.removeprefix(f"{subject}: "))
        if self.problems.get(subject) != problem:
            self.problems[subject] = problem
            if len(self.problems) <= _LOGGED:
                logger().warning(f"{subject}: {problem}")

    def clear(self, subject: str) -> None:
        if self.problems and self.problems.pop(label(subject), ""):
            logger().info(f"{subject}: no longer a problem")
