"""After an erasure, a table's copy in a warehouse is replaced as after a load."""

from datetime import datetime, timedelta, timezone

from ..actions.erase import REPUBLISHERS
from ..actions.erase_findings import erasure_findings, is_erasure_preview, note_removal
from ..contract.erasures import PublishedCopy
from ..run.entra import ServicePrincipal
from ..run.step import Step
from .publish import Publication, publish_table

_WAREHOUSE_RETENTION = timedelta(days=30)


def _publish_erased(step: Step, copy: PublishedCopy) -> None:
    if "publishing" not in step.journal.value:  # it has never been published from this target
        return
    place = f"{copy['warehouse']}.{copy['table']}"
    if not is_erasure_preview(step):
        principal = ServicePrincipal(**copy["principal"]) if "principal" in copy else None
        source, columns = copy["source"], copy["columns"]
        publish_table(step, Publication(source, copy["warehouse"], copy["table"], columns, copy["adopt"], principal))
    note_removal(step, {"place": place, "action": "publish", "rows": None})
    what = "The warehouse keeps earlier versions and restore points, by default for 30 days."
    until = f"{datetime.now(timezone.utc) + _WAREHOUSE_RETENTION:%Y-%m-%dT%H:%M:%SZ}"
    erasure_findings(step)["remaining"].append({"place": place, "kind": "old_versions", "what": what, "until": until})


REPUBLISHERS.append(_publish_erased)
