"""The terminal's live view and the page, as outputs. Each is imported only when it is named."""

from affectune.sinks.sink import Delivery, Sink


def open_terminal(_target: str, _delivery: Delivery) -> Sink:
    from affectune.ui.terminal import TerminalView

    return TerminalView()


def open_page(target: str, delivery: Delivery) -> Sink:
    from affectune.ui.page.server import Page, Server

    return Server(target, Page(delivery.stream))


def check_page(target: str) -> None:
    from affectune.ui.page.server import parse_target

    parse_target(target)
