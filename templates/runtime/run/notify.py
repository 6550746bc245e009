"""Tells people of rejected files, failed steps and late sources: a mail per recipient and run, and a webhook call."""

import contextlib
import csv
import io
import json
import smtplib
import ssl
import urllib.request
from collections import defaultdict
from collections.abc import Iterator
from email.message import EmailMessage
from email.utils import formatdate, make_msgid

from ..base.problem_text import fault_and_advice
from ..contract.results import FileResult, Freshness
from ..contract.settings import NotifySettingsEmail, NotifySettingsWebhook
from .context import AFTER_RUN, Run, StepResult
from .freshness import is_untold, remember_told
from .results import is_rejected
from .step_definition import STEPS

_NOTIFY_SECONDS = 30
_MAX_PROBLEMS_IN_MAIL = 10
_MAX_FILES_IN_MAIL = 100
_MAX_ATTACHED_BYTES = 10_000_000
_MAX_WEBHOOK_CHARACTERS = 2800
_SEND_AGAIN = "Nothing in a rejected file was loaded. Please mend it and send the whole file again."


def send_notifications(run: Run) -> None:
    """A notification that fails is noted in the run's log, and changes nothing else."""
    troubled = [step for step in run.results.values() if step.status == "failed" or any(map(is_rejected, step.files))]
    late = [each for each in run.freshness if each["status"] != "passed" and is_untold(run, each)]
    names = {step.name for step in troubled}
    troubled += [StepResult(each["name"]) for each in late if each["name"] not in names]
    if not troubled or run.settings.action or run.cancelled.is_set():
        return
    email, webhook = run.settings.notify.get("email"), run.settings.notify.get("webhook")
    notes = len(run.notes)
    if email and email.get("smtp"):
        for to, steps in _audiences(email, troubled):
            with _noting_failure(run, "mail"):
                _send_mail(run, email, to, steps)
    if webhook:
        with _noting_failure(run, "webhook call"):
            _call_webhook(run, webhook, troubled)
    is_sent = (webhook or (email and email.get("smtp"))) and len(run.notes) == notes
    for each in late if is_sent else []:
        remember_told(run, each)


def _late_among(run: Run, steps: list[StepResult]) -> list[Freshness]:
    names = {step.name for step in steps}
    return [each for each in run.freshness if each["status"] != "passed" and each["name"] in names]


@contextlib.contextmanager
def _noting_failure(run: Run, what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        run.notes.append(run.redact(f"The {what} could not be sent: {run.host.explain(error)}"))


AFTER_RUN.append(send_notifications)


def _audiences(email: NotifySettingsEmail, troubled: list[StepResult]) -> list[tuple[list[str], list[StepResult]]]:
    """A format's own recipients hear only of that format: one supplier must not see another's data.

    They never share a mail with the engineers, who are also told what they can set.
    """
    heard: dict[str, list[str]] = defaultdict(list)
    for step in troubled:
        own = STEPS[step.name].notify if step.name in STEPS else []
        for address in dict.fromkeys([*email.get("to", []), *own]):
            heard[address].append(step.name)
    groups: dict[tuple[bool, tuple[str, ...]], list[str]] = defaultdict(list)
    for address, names in heard.items():
        groups[address in email.get("to", []), tuple(names)].append(address)
    return [(addresses, [step for step in troubled if step.name in names]) for (_, names), addresses in groups.items()]


def _headline(run: Run, steps: list[StepResult]) -> str:
    counts = {
        ("file", "rejected"): sum(is_rejected(file) for step in steps for file in step.files),
        ("step", "failed"): sum(step.status == "failed" for step in steps),
        ("source", "late"): len(_late_among(run, steps)),
    }
    what = ", ".join(f"{count} {noun}{'s' * (count > 1)} {verb}" for (noun, verb), count in counts.items() if count)
    return " ".join(f"{run.settings.project} on {run.settings.target}: {what}".split())


def rejection_lines(step: StepResult, file: FileResult, max_problems: int, *, to_supplier: bool = False) -> list[str]:
    lines = [f"{file['name']} ({step.name}) was rejected{'.' if to_supplier else ': ' + file['outcome']}"]
    for problem in file["problems"][:max_problems]:
        line, value = problem.get("line"), problem.get("value")
        place = [
            problem.get("place") or (f"line {line}" if line else None),
            problem.get("column"),
            value and repr(value),
        ]
        message = fault_and_advice(problem["message"])[0] if to_supplier else problem["message"]
        lines.append("  " + ": ".join(filter(None, [", ".join(filter(None, place)), message])))
    return lines


def _trouble_lines(run: Run, steps: list[StepResult], max_problems: int, *, to_supplier: bool = False) -> list[str]:
    lines = [f"{step.name} failed: {step.error}" for step in steps if step.status == "failed"]
    lines += [late["message"] for late in _late_among(run, steps)]
    rejected = [(step, file) for step in steps for file in step.files if is_rejected(file)]
    for step, file in rejected[:_MAX_FILES_IN_MAIL]:
        lines += rejection_lines(step, file, max_problems, to_supplier=to_supplier)
    if len(rejected) > _MAX_FILES_IN_MAIL:
        lines.append(f"{len(rejected) - _MAX_FILES_IN_MAIL} more files were rejected.")
    if rejected and to_supplier:
        lines += ["", _SEND_AGAIN]
    return [run.redact(line) for line in [*lines, "", f"Run {run.id}"]]


def _report_without_advice(report: str) -> str:
    """A report's columns begin with the place, the column, the value and the message."""
    text = io.StringIO()
    csv.writer(text).writerows(row[:4] for row in csv.reader(io.StringIO(report, newline="")))
    return text.getvalue()


def _compose_mail(run: Run, email: NotifySettingsEmail, to: list[str], steps: list[StepResult]) -> EmailMessage:
    message, sender, to_supplier = EmailMessage(), email["from"], to[0] not in email.get("to", [])
    message["From"], message["To"], message["Subject"] = sender, ", ".join(to), _headline(run, steps)
    message["Date"], message["Message-ID"] = formatdate(), make_msgid(domain=sender.split("@")[-1])
    message.set_content(
        "\n".join(_trouble_lines(run, steps, _MAX_PROBLEMS_IN_MAIL, to_supplier=to_supplier)), cte="quoted-printable"
    )
    room = _MAX_ATTACHED_BYTES
    reports = [path for step in steps for file in step.files if is_rejected(file) and (path := file.get("report"))]
    for path in reports[:_MAX_FILES_IN_MAIL]:
        text = run.files.read_text(path) or ""
        report = (_report_without_advice(text) if to_supplier else text).encode()
        if 0 < len(report) <= room:
            room -= len(report)
            message.add_attachment(report, "text", "csv", filename=" ".join(path.rsplit("/", 1)[-1].split()))
    return message


def _send_mail(run: Run, email: NotifySettingsEmail, to: list[str], steps: list[StepResult]) -> None:
    smtp = email["smtp"]
    host, port, trust = smtp["host"], smtp["port"], ssl.create_default_context()
    tls = smtp.get("tls") or ("implicit" if port == 465 else None)
    password = run.secret(smtp["password"]["secret"]) if smtp.get("password") else None
    message = _compose_mail(run, email, to, steps)
    with (
        smtplib.SMTP_SSL(host, port, timeout=_NOTIFY_SECONDS, context=trust)
        if tls == "implicit"
        else smtplib.SMTP(host, port, timeout=_NOTIFY_SECONDS)
    ) as server:
        server.ehlo()
        on_this_machine = host in ("localhost", "127.0.0.1", "::1")
        if tls == "starttls" or (tls is None and not on_this_machine and (password or server.has_extn("starttls"))):
            server.starttls(context=trust)
        if password:
            server.login(smtp.get("user") or email["from"], password)
        refused = server.send_message(message, email["from"], to)
    if refused:
        run.notes.append(f"The mail server refused these recipients: {', '.join(refused)}.")


def _call_webhook(run: Run, webhook: NotifySettingsWebhook, steps: list[StepResult]) -> None:
    url = run.secret(webhook["url"]["secret"]).strip()
    run.hide("/".join(url.split("/")[3:]) if url.count("/") > 3 else "")
    lines = "\n".join([_headline(run, steps), *_trouble_lines(run, steps, 3)])[:_MAX_WEBHOOK_CHARACTERS]
    # Slack and Teams' older connectors read `text`, where < could start a mention. Teams' workflows read the card,
    # whose text runs are never Markdown.
    body: dict[str, object] = {"text": lines.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")}
    if "slack" not in url.split("/")[2]:
        blocks = [
            {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": line}]}
            for line in lines.split("\n")
            if line
        ]
        card = {"type": "AdaptiveCard", "version": "1.4", "body": blocks}
        body.update(
            type="message", attachments=[{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}]
        )
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    urllib.request.urlopen(request, timeout=_NOTIFY_SECONDS).close()
