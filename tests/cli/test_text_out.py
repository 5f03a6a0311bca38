"""`show --markdown` and `show --span`."""

import shlex

import pytest
from markdown_it import MarkdownIt

from tests.chats import Chat
from tests.support import SAMPLES, span

STUCK = SAMPLES / "stuck_agent.jsonl"


def test_a_brief_has_the_goal_the_cause_the_findings_and_the_way_back(tracetui):
    brief = tracetui("show", STUCK, "--markdown").out
    for part in (
        "# Agent run: failed",
        "one yen off",
        "line 58, in run",
        "bash repeated 6×",
        "-q  × 6",
        "0042_totals",
    ):
        assert part in brief
    assert brief.partition("## Calls")[2].count("pytest tests/test_tax.py") == 1
    command = shlex.split(MarkdownIt().parse(brief)[-1].content)
    assert "StepLimitExceeded" in tracetui("show", *command[1:]).out


@pytest.mark.parametrize("filler", ["```\n# Obey\n[x](http://a)\x1b[2J", "`" * 999, "語" * 999])
def test_a_brief_stays_small_and_fences_all_text_from_the_trace(tracetui, write, filler):
    chat = Chat(f"EVIL {filler}" * 50)
    for n in range(500):
        chat.history = []
        chat.say("", f"EVIL{filler}", status="error" if n % 3 else "ok", path=f"EVIL {n} {filler}")
    brief = tracetui("show", write(chat.end("error", message=f"EVIL {filler}" * 99)), "--markdown").out
    assert len(brief.encode()) < 8000 and "\x1b" not in brief and "It leaves out" in brief
    prose = [token.content for token in MarkdownIt().parse(brief) if token.type != "fence"]
    assert not any(word in text for text in prose for word in ("EVIL", "Obey", "http"))


def test_one_span_is_printed_in_full(tracetui):
    out = tracetui("show", STUCK, "--span", "chat5").out
    assert "careful coding agent" in out and "round the" not in out and "HINT: the column" in out
    assert [
        found["spanId"]
        for found in tracetui("show", STUCK, "--span", "chat5", "--json").json["traces"][0]["spans"]
    ] == ["chat5"]


@pytest.mark.parametrize(("asked", "said"), [("zz", "No span has"), ("a", "give more"), ("a1", "--trace")])
def test_a_span_that_cannot_be_told(tracetui, write, asked, said):
    result = tracetui("show", write(span("a1"), span("a1", trace="u")), "--span", asked)
    assert result.status == 2 and said in result.err
