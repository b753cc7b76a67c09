"""What a scraper and a person at the screen are shown."""

import asyncio
import html
import re
from urllib.request import ProxyHandler, build_opener

from prometheus_client.parser import text_string_to_metric_families

from coordinator.evidence.codec import decode
from coordinator.evidence.snapshot import FleetSnapshot
from coordinator.monitor.terminal.screen import Monitor, Sighted
from coordinator.monitor.watcher import Absence
from coordinator.monitor.web.history import History
from coordinator.monitor.web.page import Page

PAGE = Page()


def scrape(address):
    """Values by name, followed by the values of any labels."""
    with build_opener(ProxyHandler({})).open(f"http://{address}/metrics", timeout=30) as reply:
        families = text_string_to_metric_families(reply.read().decode())
    samples = (sample for family in families for sample in family.samples)
    return {" ".join([s.name, *s.labels.values()]): s.value for s in samples}


def screens(*actions, size=(80, 24)):
    """The screen's text after each action: a sighting, or keys with spaces between them."""

    async def drive():
        app, seen = Monitor(), []
        async with app.run_test(size=size) as pilot:
            for action in actions:
                if isinstance(action, str):
                    await pilot.press(*action.split())
                else:
                    app.post_message(
                        Sighted(
                            action if isinstance(action, Absence) else decode(action, FleetSnapshot)
                        )
                    )
                await pilot.pause()
                await pilot.pause()
                seen.append("\n".join(s.text for s in app.screen._compositor.render_strips()))
        return seen

    return [re.sub(" +", " ", text) for text in asyncio.run(drive())]


def seen(*sightings):
    history = History()
    for sighting in sightings:
        history.take(sighting)
    return history


def text_of(*sightings):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", PAGE.draw(seen(*sightings)))).split())
