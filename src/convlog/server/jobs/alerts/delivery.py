"""Looks for alerts that are due, and gives each a thread, so that none waits for another."""

import logging
import threading
import time
from contextlib import AbstractContextManager
from functools import partial

from convlog.errors import ServiceError
from convlog.server.jobs.alerts.messages import compose
from convlog.server.jobs.alerts.sending import SEND_SECONDS, send
from convlog.server.jobs.background import STOP_SECONDS, in_background
from convlog.store.engine.database import Database
from convlog.store.events import outbox
from convlog.store.schema import times

POLL_SECONDS = 1.0
LEASE = (SEND_SECONDS + 10) * times.SECOND
MAX_SENDING = 32  # Receivers that failed last time may take half.

log = logging.getLogger(__name__)


def delivering(db: Database, quiet_seconds: float) -> AbstractContextManager[None]:
    quiet = int(quiet_seconds * times.SECOND)
    return in_background("convlog-alerts", partial(_poll_until, db, quiet))


def _poll_until(db: Database, quiet: int, stop: threading.Event) -> None:
    sending: list[threading.Thread] = []
    while not stop.wait(POLL_SECONDS):
        sending = [thread for thread in sending if thread.is_alive()]
        try:
            for alert in outbox.due_alerts(db, quiet):
                has_room = len(sending) < (MAX_SENDING // 2 if alert.failures else MAX_SENDING)
                if has_room and (end := outbox.claim(db, alert.alert_id, alert.due, LEASE)):
                    arguments = db, alert.alert_id, end
                    sending.append(threading.Thread(target=_deliver, args=arguments, daemon=True))
                    sending[-1].start()
        except ServiceError as error:  # Requests and /readyz already say so.
            log.debug("cannot look for alerts", extra={"cause": str(error)})
        except Exception:
            log.exception("looking for alerts failed, and will be tried again")
    deadline = time.monotonic() + STOP_SECONDS
    for thread in sending:
        thread.join(deadline - time.monotonic())


def _deliver(db: Database, alert_id: str, lease_end: int) -> None:
    try:
        found = outbox.next_message(db, alert_id, lease_end, compose)
        # Composing may have been slow, and the lease has to outlast the sending.
        if found and (end := outbox.claim(db, alert_id, lease_end, LEASE)):
            error = send(*found)
            outbox.finish(db, alert_id, end, error)
            if error:
                log.warning("alert not delivered", extra={"alert": alert_id, "cause": error})
            else:
                log.info("alert delivered", extra={"alert": alert_id})
    except Exception:
        log.exception("an alert failed, and will be tried again", extra={"alert": alert_id})
