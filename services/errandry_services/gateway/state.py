"""The state of one gateway process. Postgres is the source of truth, so gateways can come and go."""

from dataclasses import dataclass

from errandry.bus import Bus
from errandry.runtime.isolation import Isolation
from errandry.settings import Settings
from errandry.store import Database
from errandry.store.files import Transfers
from errandry.store.health import Health
from errandry.store.links import Links
from errandry_services.gateway.credentials import Credentials
from errandry_services.gateway.folder import TasksFolder
from errandry_services.gateway.metrics import Metrics
from errandry_services.gateway.watches import Watches
from errandry_workers.search import Search


@dataclass(frozen=True, slots=True)
class Gateway:
    settings: Settings
    db: Database
    bus: Bus
    credentials: Credentials
    links: Links
    watches: Watches
    folder: TasksFolder
    metrics: Metrics
    transfers: Transfers
    search: Search
    isolation: Isolation
    health: Health
