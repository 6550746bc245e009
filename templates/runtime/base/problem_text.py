"""A file's problem has two readers: its supplier, who is told what to send, and the engineer, who can set things."""

_BEFORE_ADVICE = ". For the engineer: "


def advised(fault: str, advice: str | None) -> str:
    """`fault` says what is wrong and what to send, and names no setting. It stays one text, to be raised or stored."""
    return f"{fault}{_BEFORE_ADVICE}{advice}" if advice else fault


def fault_and_advice(message: str) -> tuple[str, str | None]:
    fault, found, advice = message.rpartition(_BEFORE_ADVICE)
    return (fault, advice) if found else (message, None)
