"""An agent whose every model call repeats its history."""

from tests.support import ended, span, started


class Chat:
    def __init__(self, goal="Fix the bug", *, name="coder", parent=None, at=0, with_tool_spans=True):
        self.name, self.at, self.calls, self.with_tool_spans = name, at, 0, with_tool_spans
        self.history = [{"role": "system", "content": f"You are {name}."}, {"role": "user", "content": goal}]
        self.events = [started(name, parent, at, kind="run")]

    def say(self, text, tool=None, result="ok", status="ok", **args):
        self.calls += 1
        number, reply = f"{self.name}{self.calls}", {"role": "assistant", "content": text}
        if tool:
            reply["tool_calls"] = [{"id": number, "function": {"name": tool, "arguments": args}}]
        said = {"messages": list(self.history), "reply": reply}
        self.events += span(
            f"m-{number}", self.name, self.at + 1, self.at + 4, name="chat", kind="model", **said
        )
        if tool and self.with_tool_spans:
            said = {"args": args, "result": result}
            self.events += span(f"t-{number}", self.name, self.at + 5, self.at + 9, status, name=tool, **said)
        self.history += [reply, {"role": "tool", "tool_call_id": number, "content": result}][
            : 2 if tool else 1
        ]
        self.at += 10
        return self

    def end(self, status="ok", **rest):
        return [*self.events, ended(self.name, self.at, status, **rest)]
