"""An engine plugin. Steps whose names end in _plain take no fast path; those that others take are listed in `log`.

`limits` take the place of the runtime's constants of those names, so that small data takes a path meant for large.
"""

import threading


def prepare(namespace, options):
    def switch(name, take):
        if threading.current_thread().name.endswith("_plain"):
            return None
        namespace.update(options.get("limits", {}))
        outcome = take()
        if outcome is not None and outcome is not False:
            with open(options["log"], "a") as log:
                log.write(f"{name}\n")
        return outcome

    namespace["fast_path_switch"] = switch
