"""The register of the people who have been erased from this target."""

from ..base.files import Files
from ..base.journal import Journal
from ..base.key_digests import ErasedKeys
from ..contract.erasures import EraseArguments, ErasurePlace, ErasureRecord, ErasureRegister, ErasureRule


class Erasures:
    """Empty until it is opened, as it stays in a scenario test."""

    def __init__(self, files: Files, folder: str) -> None:
        self._files, self.folder = files, folder
        self.value: ErasureRegister = {}

    def open(self) -> bool:
        """A target from which nobody was erased pays one listing for it."""
        if not self._files.entries(self.folder):
            return False
        self.value = self._journal().value
        return True

    def save(self) -> None:
        journal = self._journal()
        journal.value = self.value
        journal.save()

    def _journal(self) -> Journal[ErasureRegister]:
        return Journal(self._files, f"{self.folder}/register")

    @property
    def rules(self) -> list[ErasureRule]:
        return self.value.get("rules", [])

    def rules_of(self, table: str) -> list[ErasureRule]:
        return [rule for rule in self.rules if rule["place"]["table"] == table]

    def guards_of(self, table: str, entity: str | None) -> list[ErasureRule]:
        """Those that a load heeds. They follow an entity to another table, and a table to another entity."""
        return [
            rule
            for rule in self.rules
            if rule["place"].get("guards") and (rule["place"]["table"] == table or entity in rule["place"]["entities"])
        ]

    def keys_of(self, *rules: ErasureRule) -> ErasedKeys:
        return ErasedKeys(self.value["salt"], frozenset(digest for rule in rules for digest in rule["digests"]))

    def add(self, asked: EraseArguments, record: ErasureRecord) -> ErasureRecord:
        """Gives the record that counts: that of an earlier try, if there was one. Nothing is saved."""
        self.value["salt"] = asked["salt"]
        rules, records = self.value.setdefault("rules", []), self.value.setdefault("records", [])
        for place in asked["places"]:
            known = next((rule for rule in rules if _identity(rule["place"]) == _identity(place)), None)
            if known:
                rules.remove(known)
            rules.append({"place": place, "digests": sorted({*asked["digests"], *(known["digests"] if known else [])})})
        for earlier in records:
            if all(dict(earlier)[key] == dict(record)[key] for key in ("entity", "columns", "digest")):
                earlier["finished_at"] = None
                return earlier
        records.append(record)
        return record


def _identity(place: ErasurePlace) -> object:
    return place["table"], place["action"], place["columns"], place.get("through")
