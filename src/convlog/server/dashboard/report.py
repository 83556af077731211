"""The page of one conversion as a file that needs no service, network or script."""

from convlog.server.dashboard.conversion_view import view_of
from convlog.server.dashboard.templating import render
from convlog.wire.messages import Conversion


def report(message: Conversion, *, keep_names: bool = False) -> str:
    return render("report.html", view=view_of(message, keep_names=keep_names), links=None)
