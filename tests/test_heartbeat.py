"""The heartbeat's state, schedule, prompt, alerts and upkeep."""

import json
import threading
from dataclasses import FrozenInstanceError
from datetime import UTC, datetime, timedelta

import pytest

import memlode
from memlode import InvalidInput, NotFound
from memlode.features.heartbeat import heartbeats_of

START = datetime(2099, 5, 8, 12, tzinfo=UTC)
CHECKLIST = "# Heartbeat\n\n- [ ] Is the disk full?\n"
SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def minutes(count):
    return START + timedelta(minutes=count)


def ok(prompt):
    return "HEARTBEAT_OK"


def broken(prompt):
    raise RuntimeError("no route to the model")


def saying(reply):
    return lambda prompt: reply


def prompt_of(heartbeat, **options):
    seen = []
    heartbeat.run(lambda prompt: seen.append(prompt) or "HEARTBEAT_OK", force=True, **options)
    return seen[0]


def logged(mem):
    return "".join(each.content for each in mem.docs.list(type="daily_log"))


@pytest.fixture
def beat(mem):
    mem.docs.write("HEARTBEAT.md", CHECKLIST)
    mem.heartbeat.enable()
    return mem.heartbeat


def test_it_is_off_until_enabled_and_looking_stores_nothing(mem):
    mem.docs.write("HEARTBEAT.md", CHECKLIST)
    state = mem.heartbeat.status()
    assert (state.enabled, state.health, state.interval, state.next_run) == (False, "disabled", 1800, None)
    assert mem.heartbeat.run(broken).outcome == "disabled"
    assert heartbeats_of(mem.store, "default") == []
    with pytest.raises(FrozenInstanceError):
        state.enabled = True


def test_it_runs_once_an_interval(beat):
    outcomes = [beat.run(ok, now=minutes(count)).outcome for count in (0, 1, 29, 30, 31, 500, 501)]
    assert outcomes == ["ok", "not_due", "not_due", "ok", "not_due", "ok", "not_due"]
    assert (beat.status().last_run, beat.status().next_run) == (minutes(500), minutes(530))
    assert beat.enable("2h").next_run == minutes(620)
    assert beat.disable().interval == beat.enable().interval == 7200


@pytest.mark.parametrize("every", [1, 30])
def test_cron_at_the_same_interval_misses_no_turn(beat, every):
    beat.enable(60 * every)
    for turn, delay in enumerate([3.5, 0.2, 2.0, 0.1]):
        assert beat.run(ok, now=minutes(every * turn + delay / 60)).outcome == "ok"


def test_each_user_agent_and_namespace_has_its_own(mem, url):
    mem.heartbeat.enable(60)
    mem.bind(workspace="other", session="s").heartbeat.enable(120)
    mem.bind(agent="scout").heartbeat.mark_checked("email", at=START)
    mem.bind(namespace="work").heartbeat.enable(timedelta(minutes=5))
    mem.bind(user="bo").heartbeat.enable(7)
    with memlode.open(url, embedder=None) as again:
        states = [json.loads(json.dumps(each.to_dict())) for each in heartbeats_of(again.store, "default")]
    assert [(s["namespace"], s["agent"], s["health"], s["interval"], s["last_checks"]) for s in states] == [
        ("default", None, "due", 120, {}),
        ("default", "scout", "disabled", 1800, {"email": "2099-05-08T12:00:00+00:00"}),
        ("work", None, "due", 300, {}),
    ]
    with pytest.raises(InvalidInput, match="shared audience"):
        mem.bind(session="group", shared=True).heartbeat.status()


def test_checks_come_due_longest_ago_first(beat):
    beat.mark_checked("email", at=minutes(-45))
    beat.mark_checked("calendar", at=minutes(-600))
    beat.mark_checked(" weather ", at=minutes(-5))
    assert beat.due_checks(now=START) == ["calendar", "email"]
    assert beat.due_checks(["email", "calendar", "news"], every="1h", now=START) == ["news", "calendar"]
    assert beat.due_checks({"calendar": "1d", "weather": 300}, now=START) == ["weather"]
    assert list(beat.drop_check("email").last_checks) == ["calendar", "weather"]
    with pytest.raises(NotFound):
        beat.drop_check("email")


def test_the_prompt_has_the_workspace_the_checklist_and_the_check_times(mem, beat):
    mem.docs.write("SOUL.md", "Be brief.")
    mem.remember("The disk is 2 TB")
    mem.docs.append("HEARTBEAT.md", f"- Poll with {SECRET}\n<!-- - Water the plants -->")
    beat.mark_checked("email\n## Forged", at=minutes(-45))
    prompt = prompt_of(beat, now=START)
    assert mem.context(now=START) in prompt
    assert "Friday 2099-05-08 12:00 UTC" in prompt
    assert "- [ ] Is the disk full?" in prompt
    assert "- email ↵ ## Forged: 2099-05-08 11:15, 45 min ago" in prompt
    assert SECRET not in prompt
    assert "plants" not in prompt


def test_a_runner_that_captures_its_conversation_stores_no_prompt(mem, beat):
    assert list(mem.bind(session="s").capture([{"role": "user", "content": prompt_of(beat)}])) == []


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("", "empty"),
        ("\ufeff# Heartbeat\r\n\r\n## Daily\r\n- \r\n* [ ]\r\n1. [x]\r\n---\r\n", "empty"),
        ("<!-- one\n- a check that is off\n-->\n```markdown\n# Add tasks below\n```\n", "empty"),
        ("---\ntitle: Heartbeat\n---\nChecks\n======\n", "empty"),
        ("#urgent look at the queue", "ok"),
        ("---\n- Check mail\n---\n", "ok"),
        ("<!-- off --> Check mail <!-- off -->", "ok"),
        ("<!-- never closed\n- Check mail", "ok"),
        ("- [ ] 查看邮件", "ok"),
        pytest.param("- check\n" * 13_000, "failed", id="too long"),
    ],
)
def test_an_effectively_empty_checklist_skips_the_run(mem, beat, text, outcome):
    mem.docs.write("HEARTBEAT.md", text)
    assert beat.run(ok, now=START).outcome == outcome
    assert beat.status().next_run > START


def test_no_checklist_and_the_template_need_no_runner(mem):
    assert mem.heartbeat.run(force=True).outcome == "empty"
    mem.docs.init()
    assert mem.heartbeat.run(force=True).outcome == "empty"
    assert not mem.heartbeat.status().enabled


def test_a_worker_with_no_runner_leaves_the_run_due(beat):
    with pytest.raises(InvalidInput, match="no runner"):
        beat.run()
    assert beat.run(ok).outcome == "ok"


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (" HEARTBEAT_OK\n", "ok"),
        ("**HEARTBEAT_OK** — all quiet", "ok"),
        ("All quiet. `HEARTBEAT_OK`.", "ok"),
        ("All quiet. <b>HEARTBEAT_OK</b>", "ok"),
        ("__HEARTBEAT_OK__", "ok"),
        pytest.param("HEARTBEAT_OK " + "x" * 300, "ok", id="short"),
        pytest.param("HEARTBEAT_OK " + "x" * 301, "alert", id="long"),
        ("I can't say HEARTBEAT_OK: the disk is full", "alert"),
        ("The disk is full, so not HEARTBEAT_OK", "alert"),
        ("The disk is full, so I can't reply with `HEARTBEAT_OK`.", "alert"),
        ("Anything new? No. HEARTBEAT_OK", "ok"),
        ("HEARTBEAT_OKAY", "alert"),
        ("NOT_HEARTBEAT_OK", "alert"),
        ("odd \0 bytes \ud800", "alert"),
        (" \n", "failed"),
        (None, "failed"),
    ],
)
def test_only_the_token_at_an_end_of_a_short_reply_is_silence(mem, beat, reply, outcome):
    told = []
    assert beat.run(saying(reply), deliver=told.append).outcome == outcome
    assert bool(told) == bool(logged(mem)) == (outcome == "alert")


def test_an_alert_is_not_repeated_within_a_day(mem, beat):
    told = []
    replies = {0: "Disk full", 1: "Mail waits", 2: "disk  full\n", 23.5: "Disk full", 24.1: "Disk full"}
    runs = [beat.run(saying(r), deliver=told.append, now=minutes(60 * h)) for h, r in replies.items()]
    assert [run.outcome for run in runs] == ["alert", "alert", "repeat", "repeat", "alert"]
    assert told == ["Disk full", "Mail waits", "Disk full"]
    assert logged(mem).count("Heartbeat alert: Disk full") == 2


def test_an_undelivered_alert_is_tried_again_and_logged_once(mem, beat):
    first = beat.run(saying("Disk full"), deliver=broken, now=START)
    assert (first.outcome, first.alert) == ("failed", "Disk full")
    assert beat.status().last_error == "the delivery raised RuntimeError"
    told = []
    assert beat.run(saying("Disk full"), deliver=told.append, now=minutes(60)).outcome == "alert"
    assert (told, logged(mem).count("Disk full")) == (["Disk full"], 1)


def test_an_alert_is_redacted_and_while_paused_is_only_delivered(mem, beat):
    told = []
    mem.pause()
    assert beat.run(saying(f"{SECRET} expired"), deliver=told.append).outcome == "alert"
    assert told[0].startswith("[REDACTED")
    assert logged(mem) == ""


def test_forgetting_the_log_leaves_no_word_of_an_alert_or_an_error(path):
    def leaky(prompt):
        raise ValueError("zanzibar")

    with memlode.open(path, embedder=None) as mem:
        mem.docs.write("HEARTBEAT.md", CHECKLIST)
        mem.heartbeat.run(saying("Flight to zanzibar moved"), force=True)
        assert "zanzibar" in mem.heartbeat.run(leaky, force=True).error
        mem.forget(mem.docs.list(type="daily_log")[0].id)
    assert not any(b"zanzibar" in file.read_bytes() for file in path.parent.iterdir())


def test_failures_back_off_show_in_status_and_reset(mem, beat):
    now, waits = START, []
    for _ in range(5):
        assert beat.run(broken, now=now).error == "the runner raised RuntimeError: no route to the model"
        waits.append((beat.enable().next_run - now) / timedelta(hours=1))
        now = beat.status().next_run
    assert waits == [1, 2, 4, 6, 6]
    mem.docs.write("HEARTBEAT.md", "")
    beat.run(now=now)
    assert (beat.status().health, beat.status().consecutive_failures) == ("failing", 5)
    mem.docs.write("HEARTBEAT.md", CHECKLIST)
    beat.run(ok, force=True, now=START)
    state = beat.status()
    assert (state.consecutive_failures, state.last_error, state.next_run) == (0, None, minutes(30))


def test_a_function_that_overstays_is_left_behind(beat):
    released = threading.Event()
    done = beat.run(lambda prompt: released.wait(), timeout=0.05)
    released.set()
    assert done.error == "the runner timed out after 0.05 s"


def test_a_runner_may_be_async(beat):
    async def runner(prompt):
        return "Disk full"

    assert beat.run(runner).alert == "Disk full"


def test_a_runner_may_write_and_what_it_changes_stays(mem, beat):
    def runner(prompt):
        mem.remember("Checked the disk")
        beat.mark_checked("disk")
        assert beat.disable().health == "running"
        assert beat.run(ok, force=True).outcome == "busy"
        return "HEARTBEAT_OK"

    assert beat.run(runner, timeout=30).outcome == "ok"
    assert (beat.status().enabled, list(beat.status().last_checks)) == (False, ["disk"])


def test_a_worker_whose_run_was_taken_over_changes_nothing(mem, beat):
    def stalled(prompt):
        beat.run(ok, now=minutes(11))
        return "Stale news"

    told = []
    assert "taken over" in beat.run(stalled, deliver=told.append, now=START).error
    assert (told, logged(mem)) == ([], "")
    assert (beat.status().last_run, beat.status().consecutive_failures) == (minutes(11), 0)


@pytest.mark.parametrize(
    ("hours", "utc", "quiet"),
    [
        ("22:00-07:00", "2099-01-10T20:59", False),
        ("22:00-07:00", "2099-01-10T21:00", True),
        ("22:00-07:00", "2099-01-11T05:59", True),
        ("22:00-07:00", "2099-01-11T06:00", False),
        ("22-7", "2099-03-28T05:30", True),
        ("22-7", "2099-03-29T05:30", False),  # the clocks went forward that night
        ("22-7", "2099-10-24T05:30", False),
        ("22-7", "2099-10-25T05:30", True),  # and back
        ("23:00-02:30", "2099-03-29T01:00", False),  # 02:30 never came
        ("02:00-03:00", "2099-10-25T00:30", True),  # 02:30 came twice
        ("02:00-03:00", "2099-10-25T01:30", True),
        ("12:30 – 24:00", "2099-01-10T22:59", True),
        ("12:30 – 24:00", "2099-01-10T23:00", False),
    ],
)
def test_quiet_hours_follow_the_wall_clock(beat, hours, utc, quiet):
    done = beat.run(ok, quiet_hours=hours, timezone="Europe/Oslo", now=f"{utc}Z")
    assert done.outcome == ("quiet" if quiet else "ok")
    assert beat.status().health == ("due" if quiet else "waiting")


@pytest.mark.parametrize(
    "options",
    [
        {"quiet_hours": "10pm-7am"},
        {"quiet_hours": "22:00-24:30"},
        {"quiet_hours": "7-07:00"},
        {"timezone": "Oslo"},
        {"timeout": 0},
        {"keep_logs_days": -1},
        {"deliver": "notify-send hello"},
        {"delivery": print},
    ],
)
def test_bad_options_are_refused_before_the_run(beat, options):
    with pytest.raises(InvalidInput):
        beat.run(ok, **options)
    assert beat.status().health == "due"


@pytest.mark.parametrize("interval", [0, -5, True, "soon", float("nan"), 1e30])
def test_a_bad_interval_is_refused(mem, interval):
    with pytest.raises(InvalidInput, match="interval"):
        mem.heartbeat.enable(interval)


def test_upkeep_rides_along_and_deletes_old_logs_only_if_asked(url, model):
    with memlode.open(url, embedder=model, background=False) as mem:
        mem.remember("Gone at once", ttl=0)
        for path in ("daily/2099-04-07.md", "memory/2099-04-08.md", "notes/2001-01-01.md"):
            mem.docs.write(path, "Something happened")
        done = mem.heartbeat.run(force=True, now=START)
        assert (done.swept, done.embedded, done.logs_deleted) == (1, 3, 0)
        assert mem.heartbeat.run(force=True, now=START, keep_logs_days=30).logs_deleted == 1
        assert [each.path for each in mem.docs.list(deleted=True)] == ["daily/2099-04-07.md"]


def test_a_failing_embedder_is_reported_and_costs_no_alert(url):
    with memlode.open(url, embedder=broken, background=False) as mem:
        mem.docs.write("HEARTBEAT.md", CHECKLIST)
        done = mem.heartbeat.run(saying("Disk full"), force=True)
        assert (done.outcome, mem.heartbeat.status().consecutive_failures) == ("alert", 0)
        assert "no route" in done.upkeep_error


def test_watch_outlasts_a_failure_and_stops_when_told(beat):
    stop, runs, replies = threading.Event(), [], ["Disk full", ""]

    def report(done):
        runs.append(done.outcome)
        if not replies:
            stop.set()

    beat.enable(1)
    beat.watch(lambda prompt: replies.pop(), stop=stop, report=report)
    assert runs == ["failed", "alert"]
