"""Every query, within one transaction."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import fields
from datetime import datetime
from typing import Any, TypeVar

from sqlalchemy import (
    ColumnElement,
    Connection,
    Table,
    Text,
    bindparam,
    cast,
    delete,
    func,
    insert,
    select,
    union,
    update,
)

from acquire.storage.records import (
    AnswerRecord,
    Assignment,
    CampaignRecord,
    Json,
    PartRecord,
    ProposalRecord,
    RoundRecord,
)
from acquire.storage.tables import answers, assignments, campaigns, chunks, parts, proposals, rounds

_CHUNK_BYTES = 32 * 2**20
_KEYS_IN_A_QUERY = 900

Record = TypeVar("Record", CampaignRecord, PartRecord, RoundRecord, ProposalRecord)


class Store:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def campaigns(self) -> list[CampaignRecord]:
        return self._all(CampaignRecord, campaigns)

    def campaign(self, campaign: int) -> CampaignRecord:
        return self._all(CampaignRecord, campaigns, campaigns.c.id == campaign)[0]

    def add_campaign(self, name: str, kind: str, seed: int, budget: int | None, settings: Json) -> int:
        return self._insert(campaigns, name=name, kind=kind, seed=seed, budget=budget, settings=settings)

    def update_campaign(self, campaign: int, **values: object) -> None:
        self._connection.execute(update(campaigns).where(campaigns.c.id == campaign).values(values))

    def parts(self, campaign: int, role: str) -> list[PartRecord]:
        return self._all(PartRecord, parts, parts.c.campaign_id == campaign, parts.c.role == role)

    def add_part(self, campaign: int, role: str, size: int, details: Json, content: Mapping[str, bytes]) -> None:
        part = self._insert(parts, campaign_id=campaign, role=role, size=size, details=details)
        for format, data in content.items():
            for position, start in enumerate(range(0, len(data), _CHUNK_BYTES)):
                piece = data[start : start + _CHUNK_BYTES]
                self._insert(chunks, part_id=part, format=format, position=position, content=piece)

    def update_part(self, part: int, details: Json) -> None:
        self._connection.execute(update(parts).where(parts.c.id == part).values(details=details))

    def content(self, part: int) -> dict[str, bytes]:
        pieces: dict[str, list[bytes]] = {}
        query = select(chunks.c.format, chunks.c.content).where(chunks.c.part_id == part)
        for format, piece in self._connection.execute(query.order_by(chunks.c.format, chunks.c.position)):
            pieces.setdefault(format, []).append(piece)
        return {format: b"".join(data) for format, data in pieces.items()}

    def rounds(self, campaign: int) -> list[RoundRecord]:
        return self._all(RoundRecord, rounds, rounds.c.campaign_id == campaign)

    def round(self, campaign: int, number: int) -> RoundRecord:
        return self._all(RoundRecord, rounds, rounds.c.campaign_id == campaign, rounds.c.number == number)[0]

    def add_round(self, campaign: int, record: RoundRecord) -> None:
        self._insert(rounds, campaign_id=campaign, **vars(record))

    def grade_round(self, campaign: int, number: int, grade: Json) -> None:
        which = (rounds.c.campaign_id == campaign, rounds.c.number == number)
        self._connection.execute(update(rounds).where(*which).values(grade=grade))

    def proposals(self, campaign: int) -> list[ProposalRecord]:
        """In the order they were made."""
        return self._all(ProposalRecord, proposals, proposals.c.campaign_id == campaign)

    def proposals_by_key(self, campaign: int, keys: Collection[str]) -> dict[str, ProposalRecord]:
        found = (self._all(ProposalRecord, proposals, *which) for which in _having_keys(campaign, keys))
        return {record.key: record for records in found for record in records}

    def proposal_counts(self, campaign: int) -> tuple[int, int]:
        """How many there are, and how many of them are skipped."""
        query = select(func.count(), func.count().filter(proposals.c.state == "skipped"))
        total, skipped = self._connection.execute(query.where(proposals.c.campaign_id == campaign)).one()
        return total, skipped

    def add_proposals(self, campaign: int, records: Sequence[ProposalRecord]) -> None:
        if records:
            self._connection.execute(insert(proposals), [{"campaign_id": campaign, **vars(r)} for r in records])

    def set_holder(self, campaign: int, keys: Collection[str], holder: str | None) -> None:
        for which in _having_keys(campaign, keys):
            self._connection.execute(update(proposals).where(*which).values(holder=holder))

    def set_reason(self, campaign: int, key: str, reason: Json) -> None:
        for which in _having_keys(campaign, [key]):
            self._connection.execute(update(proposals).where(*which).values(reason=reason))

    def add_answers(self, campaign: int, records: Sequence[AnswerRecord]) -> None:
        """Log each entry. One that is no progress or opinion becomes its proposal's state, and ends its lease."""
        if not records:
            return
        which = (proposals.c.campaign_id == campaign, proposals.c.key == bindparam("which"))
        self._connection.execute(
            insert(answers).values(proposal_id=select(proposals.c.id).where(*which).scalar_subquery()),
            list(map(_by_key, records)),
        )
        settling = (record for record in records if record.step is None and record.state != "opinion")
        if states := [{"which": r.key, "state": r.state, "answer": r.answer} for r in settling]:
            self._connection.execute(update(proposals).where(*which).values(holder=None), states)

    def answer_log(self, campaign: int, keys: Collection[str] | None = None) -> list[AnswerRecord]:
        """Without progress reports."""
        logs = (self._log(campaign, answers.c.step.is_(None), *which) for which in _having_keys(campaign, keys))
        return [entry for log in logs for entry in log]

    def now(self) -> datetime:
        now: datetime = self._connection.execute(select(func.current_timestamp())).scalar_one()
        return now

    def assignments(self, campaign: int, keys: Collection[str] | None = None) -> list[Assignment]:
        columns = (assignments.c[field.name] for field in fields(Assignment)[1:])
        query = select(proposals.c.key, *columns).join_from(proposals, assignments).order_by(*assignments.primary_key)
        found = (self._connection.execute(query.where(*which)) for which in _having_keys(campaign, keys))
        return [Assignment(*row) for rows in found for row in rows]

    def assign(self, campaign: int, records: Sequence[Assignment]) -> None:
        """Each replaces any for the same row and person."""
        if not records:
            return
        which = (proposals.c.campaign_id == campaign, proposals.c.key == bindparam("which"))
        proposal = select(proposals.c.id).where(*which).scalar_subquery()
        earlier = delete(assignments).where(
            assignments.c.proposal_id == proposal, assignments.c.person == bindparam("who")
        )
        self._connection.execute(earlier, [{"which": record.key, "who": record.person} for record in records])
        self._connection.execute(insert(assignments).values(proposal_id=proposal), list(map(_by_key, records)))

    def people(self, campaign: int) -> list[str]:
        """Everyone who has been handed a row, or has given an answer."""
        queries = (
            select(table.c.person).join_from(proposals, table).where(proposals.c.campaign_id == campaign)
            for table in (assignments, answers)
        )
        return sorted(filter(None, self._connection.scalars(union(*queries))))

    def annotated_answers(self, campaign: int) -> list[AnswerRecord]:
        """The entries with parameters or a remark."""
        return self._log(campaign, answers.c.parameters.is_not(None) | answers.c.remark.is_not(None))

    def progress(self, campaign: int, keys: Collection[str]) -> list[AnswerRecord]:
        logs = (self._log(campaign, answers.c.step.is_not(None), *which) for which in _having_keys(campaign, keys))
        return [entry for log in logs for entry in log]

    def answer_count(self, campaign: int) -> int:
        """The length of the log, which grows with any change to the answers."""
        query = select(func.count()).select_from(proposals.join(answers)).where(proposals.c.campaign_id == campaign)
        return int(self._connection.execute(query).scalar_one())

    def distinct_answers(self, campaign: int) -> list[Json]:
        query = select(cast(proposals.c.answer, Text)).distinct()
        which = (proposals.c.campaign_id == campaign, proposals.c.state == "done")
        return [json.loads(answer) for answer in self._connection.scalars(query.where(*which))]

    def _log(self, campaign: int, *conditions: ColumnElement[bool]) -> list[AnswerRecord]:
        columns = (answers.c[field.name] for field in fields(AnswerRecord)[1:])
        query = select(proposals.c.key, *columns).join_from(proposals, answers).order_by(answers.c.id)
        rows = self._connection.execute(query.where(proposals.c.campaign_id == campaign, *conditions))
        return [AnswerRecord(*row) for row in rows]

    def _all(self, record: type[Record], table: Table, *conditions: ColumnElement[bool]) -> list[Record]:
        query = select(*(table.c[field.name] for field in fields(record))).where(*conditions)
        return [record(*row) for row in self._connection.execute(query.order_by(*table.primary_key))]

    def _insert(self, table: Table, **values: Any) -> int:
        key = self._connection.execute(insert(table).values(values)).inserted_primary_key
        assert key is not None
        return int(key[0])


def _by_key(record: AnswerRecord | Assignment) -> Json:
    return {"which" if name == "key" else name: value for name, value in vars(record).items()}


def _having_keys(campaign: int, keys: Collection[str] | None) -> Iterator[tuple[ColumnElement[bool], ...]]:
    """None stands for all."""
    if keys is None:
        yield (proposals.c.campaign_id == campaign,)
    ordered = list(keys or ())
    for start in range(0, len(ordered), _KEYS_IN_A_QUERY):
        yield proposals.c.campaign_id == campaign, proposals.c.key.in_(ordered[start : start + _KEYS_IN_A_QUERY])
