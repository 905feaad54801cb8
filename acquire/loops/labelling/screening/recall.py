"""How much of the class sought has been found, from the stored answers, in plain Python."""

from acquire.evaluation.recall import Search, lower_bound
from acquire.loops.core.reasons import AUDIT, COPY_OF, SEARCH
from acquire.loops.labelling.quality.score import RISK, Evidence
from acquire.loops.labelling.relabel.asked_again import awaited, split_into
from acquire.storage.records import Json

ASSUMPTION = "each row picked was at least as likely to be a find as a random unread row"


def search_in(evidence: Evidence) -> Search:
    """Only rows that were ranked for this class, or drawn at random, count as picked. They are in the order asked.

    Pending and skipped rows are unread. Copies of another row are left out.
    """
    sought, answers = evidence.settings.find, evidence.answers
    picked = [
        answers[p.key] for p in evidence.proposals if p.answer and (p.reason.get(SEARCH) == sought or AUDIT in p.reason)
    ]
    if sought in split_into(evidence.settings) and awaited(evidence.proposals):
        picked = []  # The split took the finds out of them, and what is left is no fair sample.
    finds = [read for read, answer in enumerate(picked, 1) if answer == sought]
    unread = evidence.rows - sum(evidence.classes.values()) - _copies(evidence)
    return Search(finds, len(picked), unread, evidence.classes.get(sought or "", 0) - len(finds))


def recall_status(evidence: Evidence) -> Json | None:
    """Null until the first find. `value` is the recall that is shown with even odds, so it errs on the low side."""
    if evidence.settings.find is None or not (search := search_in(evidence)).found:
        return None
    return {
        "class": evidence.settings.find,
        "value": lower_bound(search, 0.5),
        "interval": [lower_bound(search, RISK), 1.0],
        "confidence": 1 - RISK,
        "found": search.found,
        "since_last_find": search.run(),
        "read": sum(evidence.classes.values()),
        "unread": search.unread,
        "copies": _copies(evidence),
        "against": evidence.against(evidence.answers),
        "assumes": ASSUMPTION,
    }


def _copies(evidence: Evidence) -> int:
    return sum(proposal.state == "skipped" and COPY_OF in proposal.reason for proposal in evidence.proposals)
