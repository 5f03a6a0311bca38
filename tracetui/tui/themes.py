"""The palette's schemes as Textual's themes, for the parts that Textual draws."""

from textual.app import App
from textual.theme import Theme

from tracetui.view.palette import Scheme, colour

TERMINAL_THEME = "ansi-dark"
TERMINAL_VARIABLES = {
    "frame": "ansi_bright_black",
    "grid": "ansi_bright_black",
    "bar": "ansi_default",
    "muted": "ansi_default",
}


def theme_of(scheme: Scheme) -> Theme:
    return Theme(
        scheme,
        primary=colour("accent", scheme),
        accent=colour("accent", scheme),
        warning=colour("warning", scheme),
        foreground=colour("text", scheme),
        background=colour("page", scheme),
        surface=colour("bar", scheme),
        panel=colour("bar", scheme),
        dark=scheme == "dark",
        variables={role: colour(role, scheme) for role in TERMINAL_VARIABLES},
    )


def scheme_of(app: App[object]) -> Scheme:
    if app.no_color:
        return "mono"
    return "dark" if app.theme == "dark" else "light" if app.theme == "light" else "terminal"
