"""Holds every query. A `Store` runs them within one transaction."""

import json
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import fields
from datetime import datetime, timedelta
from functools import cache
from typing import Any, TypeVar

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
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

from acquire.errors import InputError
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

LEASE_SECONDS = 60.0
_CHUNK_BYTES = 32 * 2**20
KEYS_IN_A_QUERY = 900
# Nearly every transaction asks this, and to build a query takes longer than to run it.
_LATEST_REVISION = select(func.max(proposals.c.revision)).where(proposals.c.campaign_id == bindparam("campaign"))

Record = TypeVar("Record", CampaignRecord, PartRecord, RoundRecord, ProposalRecord)
Form = TypeVar("Form", bound=ProposalRecord)


class Memory(dict[tuple[int, object], tuple[int, dict[str, Any]]]):
    """The proposals that a process has read, by campaign and form: their latest revision, and each by its key."""


class Store:
    def __init__(self, connection: Connection, memory: Memory) -> None:
        self.connection, self._memory = connection, memory
        self._revision: int | None = None

    def afresh(self) -> "Store":
        """Return a store whose records are not shared, and so may be handed to a user."""
        return Store(self.connection, Memory())

    def campaigns(self) -> list[CampaignRecord]:
        return self._all(CampaignRecord, campaigns)

    def campaign(self, campaign: int) -> CampaignRecord:
        if not (found := self._all(CampaignRecord, campaigns, campaigns.c.id == campaign)):
            raise InputError("This campaign has been deleted.")
        return found[0]

    def add_campaign(self, name: str, kind: str, seed: int, budget: int | None, settings: Json) -> int:
        values = {"name": name, "kind": kind, "seed": seed, "budget": budget, "settings": settings}
        return self._insert(campaigns, **self.unused_campaign_id(), **values)

    def unused_campaign_id(self) -> Json:
        """Return a new campaign's id as a column to set, where the database would reuse a deleted one's.

        A process that still has the deleted campaign open would otherwise write into the new one.
        """
        return {"id": self.highest_campaign_id() + 1} if self.connection.dialect.name == "sqlite" else {}

    def highest_campaign_id(self) -> int:
        """Return the highest id that a SQLite file has given. A deletion records it in the file's `user_version`."""
        deleted: int = self.connection.exec_driver_sql("PRAGMA user_version").scalar_one()
        return max(deleted, self.connection.scalar(select(func.max(campaigns.c.id))) or 0)

    def update_campaign(self, campaign: int, **values: object) -> None:
        self.connection.execute(update(campaigns).where(campaigns.c.id == campaign).values(values))

    def parts(self, campaign: int, role: str) -> list[PartRecord]:
        return self._all(PartRecord, parts, parts.c.campaign_id == campaign, parts.c.role == role)

    def part_count(self, campaign: int, role: str) -> int:
        query = select(func.count()).where(parts.c.campaign_id == campaign, parts.c.role == role)
        return self.connection.execute(query).scalar_one()

    def add_part(self, campaign: int, role: str, size: int, details: Json, content: Mapping[str, bytes]) -> None:
        part = self._insert(parts, campaign_id=campaign, role=role, size=size, details=details)
        for format, data in content.items():
            for position, start in enumerate(range(0, len(data), _CHUNK_BYTES)):
                piece = data[start : start + _CHUNK_BYTES]
                self._insert(chunks, part_id=part, format=format, position=position, content=piece)

    def update_part(self, part: int, details: Json) -> None:
        self.connection.execute(update(parts).where(parts.c.id == part).values(details=details))

    def set_role(self, part: int, role: str) -> None:
        self.connection.execute(update(parts).where(parts.c.id == part).values(role=role))

    def content(self, part: int) -> dict[str, bytes]:
        pieces: dict[str, list[bytes]] = {}
        query = select(chunks.c.format, chunks.c.content).where(chunks.c.part_id == part)
        for format, piece in self.connection.execute(query.order_by(chunks.c.format, chunks.c.position)):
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
        self.connection.execute(update(rounds).where(*which).values(grade=grade))

    def proposals(self, campaign: int) -> list[ProposalRecord]:
        """Return the proposals in the order made. They are shared between transactions, and must not be changed."""
        return self.proposals_as(campaign, _as_they_are)

    def proposals_as(
        self, campaign: int, form: "Callable[[Store, int, list[ProposalRecord]], list[Form]]"
    ) -> list[Form]:
        """Return the proposals as `form` converts them. Only those changed since the last call are read."""
        latest = self._latest(campaign)
        seen, known = self._memory.get((campaign, form), (-1, {}))
        if seen != latest or not latest:  # Upgraded rows all have revision 0, which tells no two files apart.
            count = self.proposal_count(campaign)
            seen, known = (seen, known) if seen < latest else (-1, {})
            which = (proposals.c.campaign_id == campaign, proposals.c.revision > seen)
            known = known | {r.key: r for r in form(self, campaign, self._all(ProposalRecord, proposals, *which))}
            if len(known) != count:  # The file was replaced.
                del self._memory[campaign, form]
                return self.proposals_as(campaign, form)
            if self._revision is None:  # This transaction's own changes may yet be rolled back.
                self._memory[campaign, form] = latest, known
        return list(known.values())

    def held(self, campaign: int) -> list[ProposalRecord]:
        """Return the proposals that a process is to answer."""
        which = (proposals.c.campaign_id == campaign, proposals.c.holder.is_not(None))
        return self._all(ProposalRecord, proposals, *which)

    def renew(self, campaign: int, holder: str) -> None:
        which = (proposals.c.campaign_id == campaign, proposals.c.holder == holder)
        self.connection.execute(update(proposals).where(*which).values(lease_until=self._lease(holder)))

    def renewed_holders(self, campaign: int) -> set[str]:
        which = (proposals.c.campaign_id == campaign, proposals.c.holder != "", proposals.c.lease_until > self.now())
        return set(self.connection.scalars(select(proposals.c.holder).where(*which)))

    def proposals_by_key(self, campaign: int, keys: Collection[str]) -> dict[str, ProposalRecord]:
        found = (self._all(ProposalRecord, proposals, *which) for which in _having_keys(campaign, keys))
        return {record.key: record for records in found for record in records}

    def proposal_count(self, campaign: int) -> int:
        return self.connection.execute(select(func.count()).where(proposals.c.campaign_id == campaign)).scalar_one()

    def add_proposals(self, campaign: int, records: Sequence[ProposalRecord]) -> None:
        if records:
            shared = {"campaign_id": campaign, "lease_until": self._lease(records[0].holder), **self._revised(campaign)}
            self.connection.execute(insert(proposals), [shared | vars(record) for record in records])

    def set_holder(self, campaign: int, keys: Collection[str], holder: str | None) -> None:
        for which in _having_keys(campaign, keys):
            values = {"holder": holder, "lease_until": self._lease(holder), **self._revised(campaign)}
            self.connection.execute(update(proposals).where(*which).values(values))

    def set_reasons(self, campaign: int, reasons: Mapping[str, Json]) -> None:
        if reasons:
            query = update(proposals).where(*_by_which(campaign)).values(self._revised(campaign))
            self.connection.execute(query, [{"which": key, "reason": reason} for key, reason in reasons.items()])

    def add_answers(self, campaign: int, records: Sequence[AnswerRecord]) -> None:
        """Log each entry. One that is no progress or opinion becomes its proposal's state, and ends its lease."""
        if not records:
            return
        which = _by_which(campaign)
        self.connection.execute(
            insert(answers).values(proposal_id=select(proposals.c.id).where(*which).scalar_subquery()),
            list(map(_by_key, records)),
        )
        settling = (record for record in records if record.step is None and record.state != "opinion")
        if states := [{"which": r.key, "state": r.state, "answer": r.answer} for r in settling]:
            query = update(proposals).where(*which).values(holder=None, **self._revised(campaign))
            self.connection.execute(query, states)

    def answer_log(self, campaign: int, keys: Collection[str] | None = None) -> list[AnswerRecord]:
        """Return the logged entries, without progress reports."""
        logs = (self._log(campaign, answers.c.step.is_(None), *which) for which in _having_keys(campaign, keys))
        return [entry for log in logs for entry in log]

    def last_sources(self, campaign: int, among: Collection[str]) -> dict[str, str]:
        """Return, by key, the source of each answer that stands and came from one of these sources."""
        later = answers.alias()
        is_replaced = select(later.c.id).where(
            later.c.proposal_id == answers.c.proposal_id, later.c.id > answers.c.id, later.c.state != "opinion"
        )
        which = (proposals.c.campaign_id == campaign, answers.c.source.in_(among), answers.c.state == "done")
        query = select(proposals.c.key, answers.c.source).join_from(proposals, answers)
        return dict(self.connection.execute(query.where(*which, ~is_replaced.exists())).all())

    def now(self) -> datetime:
        """Return the time in UTC, by the database's clock."""
        now: datetime = self.connection.execute(select(func.current_timestamp())).scalar_one()
        return now.replace(tzinfo=None)

    def assignments(self, campaign: int, keys: Collection[str] | None = None) -> list[Assignment]:
        columns = (assignments.c[field.name] for field in fields(Assignment)[1:])
        query = select(proposals.c.key, *columns).join_from(proposals, assignments).order_by(*assignments.primary_key)
        found = (self.connection.execute(query.where(*which)) for which in _having_keys(campaign, keys))
        return [Assignment(*row) for rows in found for row in rows]

    def assign(self, campaign: int, records: Sequence[Assignment]) -> None:
        """Store assignments, each of which replaces any for the same row and person."""
        if not records:
            return
        which = _by_which(campaign)
        proposal = select(proposals.c.id).where(*which).scalar_subquery()
        earlier = delete(assignments).where(
            assignments.c.proposal_id == proposal, assignments.c.person == bindparam("who")
        )
        self.connection.execute(earlier, [{"which": record.key, "who": record.person} for record in records])
        self.connection.execute(insert(assignments).values(proposal_id=proposal), list(map(_by_key, records)))

    def people(self, campaign: int) -> list[str]:
        """Return everyone who has been handed a row, or has given an answer."""
        queries = (
            select(table.c.person).join_from(proposals, table).where(proposals.c.campaign_id == campaign)
            for table in (assignments, answers)
        )
        return sorted(filter(None, self.connection.scalars(union(*queries))))

    def latest_by(self, campaign: int, person: str, most: int) -> list[str]:
        """Return the keys that this person has answered or skipped, and not taken back: the latest first."""
        query = select(proposals.c.key, answers.c.state, answers.c.answer).join_from(proposals, answers)
        query = query.where(proposals.c.campaign_id == campaign, answers.c.person == person)
        query = query.where(answers.c.parameters.is_(None))  # A renamed class is no new answer.
        stands: dict[str, bool] = {}
        for key, state, answer in self.connection.execute(query.order_by(answers.c.id.desc()).limit(4 * most)):
            stands.setdefault(key, state == "skipped" or answer is not None)
        return [key for key in stands if stands[key]][:most]

    def created(self, campaign: int) -> datetime:
        query = select(campaigns.c.created_at).where(campaigns.c.id == campaign)
        moment: datetime = self.connection.scalars(query).one()
        return moment

    def round_grades(self, campaign: int) -> list[Json]:
        query = select(rounds.c.grade).where(rounds.c.campaign_id == campaign, rounds.c.grade.is_not(None))
        return list(self.connection.scalars(query.order_by(rounds.c.number)))

    def annotated_answers(self, campaign: int, keys: Collection[str]) -> list[AnswerRecord]:
        """Return the entries with parameters or a remark. With many `keys`, those of other proposals come too."""
        which = next(_having_keys(campaign, keys if len(keys) <= KEYS_IN_A_QUERY else None), ())
        return self._log(campaign, answers.c.parameters.is_not(None) | answers.c.remark.is_not(None), *which)

    def progress(self, campaign: int, keys: Collection[str]) -> list[AnswerRecord]:
        logs = (self._log(campaign, answers.c.step.is_not(None), *which) for which in _having_keys(campaign, keys))
        return [entry for log in logs for entry in log]

    def answer_count(self, campaign: int) -> int:
        """Return the length of the log, which grows with any change to the answers."""
        query = select(func.count()).select_from(proposals.join(answers)).where(proposals.c.campaign_id == campaign)
        return int(self.connection.execute(query).scalar_one())

    def distinct_answers(self, campaign: int) -> list[Json]:
        query = select(cast(proposals.c.answer, Text)).distinct()
        which = (proposals.c.campaign_id == campaign, proposals.c.state == "done")
        return [json.loads(answer) for answer in self.connection.scalars(query.where(*which))]

    def _latest(self, campaign: int) -> int:
        return self.connection.scalar(_LATEST_REVISION, {"campaign": campaign}) or 0

    def _revised(self, campaign: int) -> Json:
        """Return this transaction's revision, as a column to set.

        The clock keeps apart the revisions of a file and of one that replaced it.
        """
        self._revision = self._revision or max(self._latest(campaign) + 1, time.time_ns())
        return {"revision": self._revision}

    def _lease(self, holder: str | None) -> datetime | None:
        return self.now() + timedelta(seconds=LEASE_SECONDS) if holder else None

    def _log(self, campaign: int, *conditions: ColumnElement[bool]) -> list[AnswerRecord]:
        columns = (answers.c[field.name] for field in fields(AnswerRecord)[1:])
        query = select(proposals.c.key, *columns).join_from(proposals, answers).order_by(answers.c.id)
        rows = self.connection.execute(query.where(proposals.c.campaign_id == campaign, *conditions))
        return [AnswerRecord(*row) for row in rows]

    def _all(self, record: type[Record], table: Table, *conditions: ColumnElement[bool]) -> list[Record]:
        query = _all_of(table, tuple(field.name for field in fields(record))).where(*conditions)
        return [record(*row) for row in self.connection.execute(query).all()]

    def _insert(self, table: Table, **values: Any) -> int:
        key = self.connection.execute(insert(table).values(values)).inserted_primary_key
        assert key is not None
        return int(key[0])


@cache
def _all_of(table: Table, columns: tuple[str, ...]) -> "Select[*tuple[Any, ...]]":
    return select(*(table.c[name] for name in columns)).order_by(*table.primary_key)


def _as_they_are(store: Store, campaign: int, records: list[ProposalRecord]) -> list[ProposalRecord]:
    return records


def _by_which(campaign: int) -> tuple[ColumnElement[bool], ...]:
    return proposals.c.campaign_id == campaign, proposals.c.key == bindparam("which")


def _by_key(record: AnswerRecord | Assignment) -> Json:
    return {"which" if name == "key" else name: value for name, value in vars(record).items()}


def _having_keys(campaign: int, keys: Collection[str] | None) -> Iterator[tuple[ColumnElement[bool], ...]]:
    """Yield conditions that select these proposals, a query's worth at a time. None selects all."""
    if keys is None:
        yield (proposals.c.campaign_id == campaign,)
    ordered = list(keys or ())
    for start in range(0, len(ordered), KEYS_IN_A_QUERY):
        yield proposals.c.campaign_id == campaign, proposals.c.key.in_(ordered[start : start + KEYS_IN_A_QUERY])
