"""The error types of the index, one to a file."""

from debriefd.processors.taxonomy.base import ErrorType
from debriefd.processors.taxonomy.context_decay import ContextDecay
from debriefd.processors.taxonomy.excessive_reading import ExcessiveReading
from debriefd.processors.taxonomy.format_loss import FormatLoss
from debriefd.processors.taxonomy.hallucinated_diagnostics import HallucinatedDiagnostics
from debriefd.processors.taxonomy.language_leakage import LanguageLeakage
from debriefd.processors.taxonomy.premature_confidence import PrematureConfidence
from debriefd.processors.taxonomy.regression_to_the_mean import RegressionToTheMean
from debriefd.processors.taxonomy.weak_grounding import WeakGrounding

ERROR_TYPES: dict[str, type[ErrorType]] = {
    kind.id: kind
    for kind in (
        HallucinatedDiagnostics,
        ContextDecay,
        RegressionToTheMean,
        FormatLoss,
        LanguageLeakage,
        ExcessiveReading,
        WeakGrounding,
        PrematureConfidence,
    )
}
