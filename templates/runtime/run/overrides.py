"""`run --var`: which steps a run's own values of variables reach."""

from ..base.errors import StepError
from ..base.settings import Settings
from .step import Step
from .step_definition import STEPS


def require_deployed_variables(settings: Settings) -> None:
    """The command line has checked them against its checkout, from which a deployment may differ."""
    for name, value in settings.var_overrides.items():
        if name not in settings.vars:
            raise StepError(f"{name} is not among the deployed variables. Check its spelling, or deploy first.")
        if (wanted := _kind_of_variable(settings.vars[name])) != _kind_of_variable(value):
            raise StepError(f"The deployed variable {name} is {wanted}, which {value!r} is not.")


def _kind_of_variable(value: object) -> str:
    kinds: dict[type, str] = {bool: "true or false", int: "a number", float: "a number", str: "text"}
    return kinds.get(type(value), "no single value")


def uses_override(step: Step) -> bool:
    return not step.run.settings.var_overrides.keys().isdisjoint(step.definition.variables)


def is_reached_by_override(step: Step) -> bool:
    """Whether it, or a step above it, uses a variable that this run overrides."""
    overridden = step.run.settings.var_overrides.keys()
    above, seen = [step.definition] if overridden else [], set[str]()
    for definition in above:
        above += [STEPS[name] for name in (STEPS.keys() & definition.needs) - seen]
        seen.update(definition.needs)
    return any(not overridden.isdisjoint(definition.variables) for definition in above)
