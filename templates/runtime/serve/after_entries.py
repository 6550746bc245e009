"""The entries of `after` as one list: statements first, then the SQL endpoint, then semantic models, each once."""

from dataclasses import dataclass

from ..contract.serving import AfterAction
from ..run.context import Run
from ..run.skip_unchanged import digest_of
from ..run.step_definition import STEPS
from .tables import with_variables

_AFTER_ORDER = ("sql", "sql_endpoint", "semantic_model")


@dataclass
class AfterEntry:
    name: str
    """Its step's. It has a space, which no entity's has."""
    key: str
    """In the journal."""
    action: AfterAction
    entities: set[str]
    """Those whose changes call for it, and whose failures hold it back."""

    def follows(self, earlier: "AfterEntry") -> bool:
        kinds = (earlier.action["does"], self.action["does"])
        if kinds == ("sql_endpoint", "semantic_model"):
            return True
        return kinds[0] == "sql" and not self.entities.isdisjoint(earlier.entities)


def after_entries(run: Run) -> list[AfterEntry]:
    def applies(action: AfterAction) -> bool:
        return action["does"] == "sql" or not run.settings.schema_prefix

    lists = [(name, {name}, list(filter(applies, entity.served.get("after", [])))) for name, entity in STEPS.items()]
    entries: dict[str, AfterEntry] = {}
    for owner, entities, actions in [*lists, ("the project", set(STEPS), run.settings.served.get("after", []))]:
        statements = [action for action in actions if action["does"] == "sql"]
        for index, action in enumerate(statements):
            key = digest_of([owner, action["sql"], statements[:index].count(action)])
            name = f"after {owner} {index + 1}" if len(statements) > 1 else f"after {owner}"
            entries[key] = AfterEntry(name, key, action, entities)
        for action in (action for action in actions if action["does"] != "sql"):
            name = _refresh_name(run, action)
            key = digest_of(name.lower())
            entry = entries.setdefault(key, AfterEntry(name, key, action, set()))
            entry.entities |= entities
            if "client" in action and "client" not in entry.action:
                entry.action = action
    return sorted(entries.values(), key=lambda entry: _AFTER_ORDER.index(entry.action["does"]))


def _refresh_name(run: Run, action: AfterAction) -> str:
    if action["does"] == "sql_endpoint":
        return "refresh sql_endpoint"
    names = [action["workspace"], action["model"]] if "workspace" in action else [action["model"]]
    return "refresh model " + "/".join(with_variables(run, name) for name in names)
