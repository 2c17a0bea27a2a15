"""This module fetches what a run needs before it goes to a node without internet."""

from persuasion import hub
from persuasion.config import parts
from persuasion.pipeline.training_plan import TrainingPlan


def prefetch(plan: TrainingPlan) -> list[str] | None:
    """Download the plan's pretrained models, and fill the cache of its translations.

    Returns the weights' files, or None if the run has other code than ours, which may fetch more.
    """
    sources, translator = plan.system.pretrained_models(), plan.data.translator
    sources += plan.teacher.system.pretrained_models() if plan.teacher else []
    if translator and translator.pretrained_models():
        sources += translator.pretrained_models()
    elif translator:
        plan.data.prepare_held_out()
    trusted = plan.settings.model.trust_remote_code
    files = [str(path) for source in sources for path in hub.download(source, trusted)]
    is_all_ours = all(map(parts.is_ours, plan.settings.parts.values()))
    return files if is_all_ours and not trusted else None
