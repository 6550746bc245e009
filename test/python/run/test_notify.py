"""Who hears of a run's troubles, and in what words. Nothing leaves the process."""

import contextlib
import json
import smtplib
import urllib.request
from types import SimpleNamespace

import pytest
from runtime.base.problem_text import advised
from runtime.run.context import StepResult
from runtime.run.notify import send_notifications
from runtime.run.step_definition import STEPS, StepDefinition

PASSWORD = "canary;7&x"
REPORT = "processed/error_types/stock ä.csv.problems.csv"
PROBLEM = {"line": 2, "column": "id", "value": "<!channel>", "message": "is no whole number"}


@pytest.fixture(autouse=True)
def outside(monkeypatch):
    """A mail server that knows PASSWORD, and a webhook that knows token-1."""
    seen = SimpleNamespace(mails=[], posts=[], talk=[], refused={})

    def login(_user, password):
        seen.talk.append("login")
        if password != PASSWORD:
            raise smtplib.SMTPAuthenticationError(535, f"Wrong: {password}")

    def connect(kind):
        server = SimpleNamespace(
            ehlo=lambda: seen.talk.append(kind),
            has_extn=lambda _: False,
            starttls=lambda context: seen.talk.append("starttls"),
            login=login,
            send_message=lambda message, _sender, to: seen.mails.append((to, message)) or seen.refused,
        )
        return lambda *_, **__: contextlib.nullcontext(server)

    def post(request, timeout):
        if not request.full_url.endswith("token-1"):
            raise OSError(f"HTTP Error 500 at {request.selector}")
        seen.posts.append(json.loads(request.data))
        return SimpleNamespace(close=lambda: None)

    monkeypatch.setattr("ssl.create_default_context", lambda: None)
    monkeypatch.setattr(smtplib, "SMTP", connect("plain"))
    monkeypatch.setattr(smtplib, "SMTP_SSL", connect("tls"))
    monkeypatch.setattr(urllib.request, "urlopen", post)
    return seen


@pytest.fixture
def run(workspace, monkeypatch):
    """One step has failed, and a format with a recipient of its own has rejected two files."""
    smtp = {"host": "127.0.0.1", "port": 25, "user": "lake", "password": {"secret": "smtp"}}
    email = {"to": ["team@example.com"], "from": "lake@example.com", "smtp": smtp}
    workspace.secrets.update(smtp=PASSWORD, hook="http://127.0.0.1/hook/token-1")
    workspace.fs.store(REPORT, "line,column\n2,id\n")
    monkeypatch.setitem(STEPS, "stock", StepDefinition("stock", lambda _: None, notify=["supplier@example.com"]))
    run = workspace.run(notify={"email": email, "webhook": {"url": {"secret": "hook"}}})
    rejected = [
        {"name": "stock ä.csv", "outcome": "error_types", "problems": [PROBLEM], "report": REPORT},
        {"name": "stock_b.csv", "outcome": "error_duplicates", "problems": []},
    ]
    run.results = {
        "broken": StepResult("broken", "failed", error="models/tables/broken.sql: no such table"),
        "stock": StepResult("stock", "succeeded", files=[*rejected, {"name": "fine.csv", "outcome": "loaded"}]),
    }
    return run


def test_one_mail_per_recipient_and_a_format_s_own_hear_only_of_it(run, outside):
    send_notifications(run)
    assert [(to, message["Subject"]) for to, message in outside.mails] == [
        (["team@example.com"], "demo on local: 2 files rejected, 1 step failed"),
        (["supplier@example.com"], "demo on local: 2 files rejected"),
    ]
    team, supplier = (message for _, message in outside.mails)
    assert "broken failed: models/tables/broken.sql" in team.get_body().get_content()
    assert "line 2, id, '<!channel>'" in team.get_body().get_content()
    assert "broken" not in supplier.get_body().get_content()
    attached = {part.get_filename(): part.get_content() for part in supplier.iter_attachments()}
    assert attached == {"stock ä.csv.problems.csv": "line,column\r\n2,id\r\n"}


def test_only_the_engineers_are_told_what_they_can_set(run, workspace, outside):
    del run.results["broken"]
    run.results["stock"].files[0]["problems"] = [{**PROBLEM, "message": advised("send digits", "set type: string")}]
    workspace.fs.store(REPORT, "line,column,value,message,advice\r\n2,id,x,send digits,set type: string\r\n")
    send_notifications(run)
    team, supplier = ([part.get_content() for part in message.iter_parts()] for _, message in outside.mails)
    assert all("send digits" in text for text in [*team, *supplier])
    assert ["set type" in text for text in [*team, *supplier]] == [True, True, False, False]
    assert "error_types" not in supplier[0]
    assert "send the whole file again" in supplier[0]


def test_one_webhook_call_in_which_data_mentions_nobody(run, outside):
    send_notifications(run)
    [post] = outside.posts
    assert "&lt;!channel&gt;" in post["text"]
    assert post["attachments"][0]["content"]["type"] == "AdaptiveCard"


def test_a_notification_that_fails_is_noted_without_its_secret(run, workspace):
    workspace.secrets.update(smtp="wrong-canary", hook="http://127.0.0.1/hook/token-2")
    send_notifications(run)
    mail = "The mail could not be sent: SMTPAuthenticationError: (535, 'Wrong: [secret]')"
    assert run.notes == [mail, mail, "The webhook call could not be sent: OSError: HTTP Error 500 at /[secret]"]


def test_refused_recipients_are_noted(run, outside):
    outside.refused["team@example.com"] = (550, b"unknown")
    send_notifications(run)
    assert run.notes[0] == "The mail server refused these recipients: team@example.com."


@pytest.mark.parametrize(
    ("smtp", "talk"),
    [
        ({}, ["plain", "login"]),
        ({"tls": "starttls"}, ["plain", "starttls", "login"]),
        ({"host": "mail.invalid"}, ["plain", "starttls", "login"]),
        ({"host": "mail.invalid", "port": 465}, ["tls", "login"]),
    ],
)
def test_a_password_leaves_the_machine_only_encrypted(run, outside, smtp, talk):
    run.settings.notify["email"]["smtp"].update(smtp)
    send_notifications(run)
    assert outside.talk == talk * 2


def test_a_flood_of_rejected_files_makes_messages_of_bounded_size(run, outside):
    run.results["stock"].files = [run.results["stock"].files[0]] * 250
    send_notifications(run)
    assert "150 more files were rejected." in outside.mails[0][1].get_body().get_content()
    assert len(outside.posts[0]["text"]) < 4000


@pytest.mark.parametrize(
    "quieten",
    [
        lambda run: run.results.clear(),
        lambda run: run.cancelled.set(),
        lambda run: vars(run.settings).update(action="x"),
    ],
    ids=["no trouble", "cancelled", "an action"],
)
def test_nobody_is_told_of(run, outside, quieten):
    quieten(run)
    send_notifications(run)
    assert (outside.mails, outside.posts, run.notes) == ([], [], [])
