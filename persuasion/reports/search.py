"""What a search tried, what mattered, and how to train its winner."""

from persuasion.reports.document import Block, Command, Table
from persuasion.reports.figures import history_figure
from persuasion.studies.study import Study
from persuasion.studies.table import trial_rows

SCORE = (
    "A score is the mean validation hF1 over folds and seeds. A pruned trial's is that of "
    "the epochs that it had, and is not comparable. The winner's score is optimistic, since it won."
)
IMPORTANCE = (
    "By PED-ANOVA: how far a key's values in the best quarter of the trials differ from its values "
    "in all. Pruned trials rank below the complete ones. With under some 30 trials it is rough."
)


def search_blocks(study: Study) -> list[Block]:
    trials, best = study.trials(), study.best()
    blocks: list[Block] = []
    if best:
        blocks.append(Command(f"Train the winner, trial {best.number}", study.command(best)))
        blocks.append(history_figure(trials))
    header, rows = trial_rows(study, trials)
    records = [
        {"trial": one.number, **one.overrides}
        | {key: getattr(one, key) for key in ("state", "score", "epochs", "seconds", "reason")}
        for one in trials
    ]
    blocks.append(Table("history", "Search history", header, rows, [SCORE], records))
    shares = study.importances()
    rows = [[key, f"{share:.2f}"] for key, share in shares.items()]
    rows = rows or [[key, "too few trials"] for key in study.space]
    records = [{"key": key, "importance": shares.get(key)} for key in shares or study.space]
    header = ["key", "importance"]
    return [
        *blocks,
        Table("importance", "Parameter importance", header, rows, [IMPORTANCE], records),
    ]
