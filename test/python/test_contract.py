"""The dataclasses that stand for a part of the contract have its keys and its types."""

from typing import get_type_hints

from runtime.base.settings import Settings
from runtime.contract.results import StepResultJson
from runtime.contract.settings import DeployedSettings, RunRequest
from runtime.run.context import StepResult


def test_settings_are_the_deployed_ones_and_the_request():
    assert get_type_hints(Settings) == get_type_hints(DeployedSettings) | get_type_hints(RunRequest)


def test_a_step_result_is_written_as_it_is():
    assert get_type_hints(StepResult) == get_type_hints(StepResultJson)
