"""The table of a bandit's choices."""

from collections.abc import Sequence
from pathlib import Path

from acquire.data.files.write import Columns
from acquire.loops.bandit.answers import RewardReader, choice_columns, rewards_in
from acquire.loops.bandit.settings import REWARD
from acquire.loops.core.added import with_added
from acquire.loops.core.batch_files import BatchFiles, FileState
from acquire.loops.core.stored import StoredCampaign
from acquire.loops.core.telling import has_unstored_cells


class BanditFiles(BatchFiles):
    def __init__(self, stored: StoredCampaign) -> None:
        self.stored = stored

    def columns(self, ids: Sequence[str], path: Path, person: str) -> Columns:
        choices = {choice.key: choice for choice in self.stored.proposals()}
        return with_added(choice_columns([choices[id] for id in ids]), self.stored.added_cells(ids))

    def state_of(self, path: Path) -> FileState:
        told, known = RewardReader(self.stored).read(path), {c.key: c.answer for c in self.stored.proposals()}
        pairs = zip(told.ids, rewards_in(told), strict=True)
        is_stored = all(id in known and (reward is None or known[id] == {REWARD: reward}) for id, reward in pairs)
        return FileState(is_stored and not has_unstored_cells(told, self.stored.cell_log(told.ids)))
