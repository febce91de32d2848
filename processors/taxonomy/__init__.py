"""The error types of the index, one to a file."""

from debriefd.processors.base import ErrorType, detectors_in

ERROR_TYPES: dict[str, type[ErrorType]] = detectors_in(
    __name__,
    "hallucinated_diagnostics context_decay regression_to_the_mean format_loss language_leakage"
    " excessive_reading weak_grounding premature_confidence",
)
