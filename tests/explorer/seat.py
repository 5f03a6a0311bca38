"""The explorer as someone in front of it meets it, without a terminal."""

import os
import time

from tracetui.explorer import keys
from tracetui.explorer.explorer import Explorer
from tracetui.explorer.feed import Feed
from tracetui.explorer.screen import Screen
from tracetui.view.text import plain


class Seat:
    def __init__(self, *paths, size=(160, 45), limits=None, **options):
        self.explorer = Explorer(Feed([str(path) for path in paths], limits), **options)
        self.screen = Screen(self.explorer)
        self.size = size

    def step(self):
        self.explorer.work.step()
        self.explorer.refresh()

    def settle(self):
        explorer, forest = self.explorer, None
        while forest is not explorer.feed.forest:
            forest = explorer.feed.forest
            explorer.feed.poll(explorer.work)
            explorer.refresh()
            while explorer.work.tasks:
                self.step()
        explorer.refresh()
        self.lines()
        return self

    def press(self, names, settle=True):
        for name in names.split():
            keys.press(self.explorer, name)
            self.settle() if settle else self.lines()
        return self

    def type(self, text):
        return self.press(" ".join("space" if character == " " else character for character in text))

    def search(self, query):
        return self.press("/").type(query).press("enter")

    def click(self, text, double=False):
        y, line = next((y, line) for y, line in enumerate(self.lines()) if y > 1 and text in line)
        self.screen.click(line.index(text), y, double=double)
        return self.settle()

    def lines(self):
        return [plain(line) for line in self.screen.lines(*self.size)]

    def line_with(self, text):
        return next(line for line in self.lines()[2:] if text in line)

    @property
    def text(self):
        return "\n".join(self.lines())

    @property
    def headline(self):
        return self.lines()[1]

    @property
    def footer(self):
        return self.lines()[-1]

    @property
    def cursor(self):
        return self.explorer.run.span.id

    @property
    def run_id(self):
        return self.explorer.run.trace.id

    @property
    def rows(self):
        run = self.explorer.run
        return [row.span.id for row in run.tree.window(run.height) if not row.is_heading]


def aged(path, seconds=3600):
    os.utime(path, (time.time() - seconds,) * 2)
    return path
