"""The probes in their order, and where the probe notebook starts."""

from ..base.hosts.detect import host_and_settings
from ..contract.probe import ProbeRequest
from ..run.context import Run
from .catalog_probes import probe_keys_and_tags
from .compute_probes import (
    probe_checkpoint,
    probe_drivers,
    probe_executor_files,
    probe_packages,
    probe_parameters,
    probe_threads,
    probe_versions,
)
from .examination import Examination, Probe
from .file_probes import probe_file_calls, probe_head, probe_moves
from .table_probes import (
    probe_child_notebook,
    probe_commit_time,
    probe_delta,
    probe_landed_file,
    probe_old_dates,
    probe_rights,
    probe_secrets,
    probe_table_writes,
    probe_views,
    probe_write_ids,
)

_REPORT_IT = "Report it, with the output of `lakewright doctor --live --json`."
_GRANT_FILES = "Let the identity that runs jobs read, write and delete under the target's `files`."
_GRANT_SCHEMAS = (
    "Let the identity that runs jobs create schemas there. A run does without that right where all its schemas, "
    "lakewright too, exist."
)

_PROBES = [
    Probe("versions", probe_versions, _REPORT_IT),
    Probe("parameters", probe_parameters, f"A run would ignore its selection and flags. {_REPORT_IT}"),
    Probe("file calls", probe_file_calls, _GRANT_FILES),
    Probe("fs.head", probe_head, f"A large journal cannot be read. {_REPORT_IT}", "file calls"),
    Probe("moves", probe_moves, _GRANT_FILES, "file calls"),
    Probe("threads", probe_threads, f"The same fails without a thread. {_REPORT_IT}", "file calls"),
    Probe("executor files", probe_executor_files, "Formats need that. Try another kind of compute.", "file calls"),
    Probe("localCheckpoint", probe_checkpoint, _REPORT_IT, "file calls"),
    Probe("packages", probe_packages, "Install it on the compute, or in the target's environment."),
    Probe(
        "JDBC drivers", probe_drivers, "That export cannot run here. A driver goes on a cluster or in an environment."
    ),
    Probe("secret values", probe_secrets, "Check `secrets` on the target, and that a job's identity may read there."),
    Probe("job rights", probe_rights, _GRANT_SCHEMAS, "file calls"),
    Probe(
        "views", probe_views, "Use neither `load: view` nor CREATE VIEW, and give exports `store: delta`.", "job rights"
    ),
    Probe("table writes", probe_table_writes, f"No step can write. {_REPORT_IT}", "job rights"),
    Probe("commit metadata", probe_write_ids, _REPORT_IT, "table writes"),
    Probe("commit time", probe_commit_time, _REPORT_IT, "table writes"),
    Probe("Delta", probe_delta, "Set spark.lakewright.readDeltaLog to false on the compute.", "table writes"),
    Probe("keys and tags", probe_keys_and_tags, f"`grants` cannot work. {_REPORT_IT}", "table writes"),
    Probe("old dates", probe_old_dates, _REPORT_IT, "table writes"),
    Probe("landed file", probe_landed_file, f"No format can load. {_REPORT_IT}", "table writes"),
    Probe("child notebook", probe_child_notebook, f"Only stages in Python need one. {_REPORT_IT}", "job rights"),
]


def probe_workspace(request: ProbeRequest) -> None:
    host, settings = host_and_settings(globals())
    Examination(Run(host, settings), request).conduct([] if host.parameter("only_clean") else _PROBES)
