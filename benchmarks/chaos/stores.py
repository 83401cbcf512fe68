"""A run's Postgres and Redis: one server of each, or a primary and a standby that change places."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import psycopg

from errandry_services.launcher.ports import LOOPBACK
from tests.support.pgbouncer import running_pgbouncer
from tests.support.sentinel import Sentinels
from tests.support.stores import migrate, private_postgres, private_redis
from tests.support.waiting import wait_until


class PostgresHost:
    """A server, and perhaps a PgBouncer beside it."""

    def __init__(self, folder, pgvector):
        self.folder, self.data = folder, folder / "postgres/cluster/data"
        self.server = private_postgres(folder, pgvector=pgvector)
        self.pooler = None

    def sql(self, statement):
        with psycopg.connect(self.server.url(), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.description and cursor.fetchall()

    def crash(self):
        self.server.child.send(signal.SIGQUIT)
        self.server.child.wait()

    def copy(self, primary):
        """Replaces its data with a standby's copy of the primary's."""
        shutil.rmtree(self.data, ignore_errors=True)
        flags = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", f"--pgdata={self.data}"]
        subprocess.run([primary.server.binaries / "pg_basebackup", "-d", primary.server.url(), *flags], check=True)
        owner = primary.data.stat()
        for path in (self.data.parent, self.data, *self.data.rglob("*")):
            os.chown(path, owner.st_uid, owner.st_gid)


class PostgresServers:
    """A standby is synchronous, unless it is to be `lag_s` behind when it is promoted."""

    def __init__(self, folder, *, standby, pgbouncer, lag_s=0, pgvector=False):
        self._folder, self._has_standby, self._pgbouncer, self._lag_s = folder, standby, pgbouncer, lag_s
        self._pgvector, self._hosts = pgvector, []

    @contextmanager
    def fresh(self):
        """Runs the servers, and gives the URL that names them all."""
        with ExitStack() as exits:
            primary = PostgresHost(self._folder, self._pgvector)
            exits.enter_context(primary.server)
            self._hosts = [primary]
            login = urlsplit(primary.server.url())
            if self._has_standby:
                (folder := self._folder / "second/postgres").mkdir(parents=True)
                shutil.copy(self._folder / "postgres/password", folder)
                primary.sql(f"ALTER SYSTEM SET synchronous_standby_names = '{'' if self._lag_s else '*'}'")
                primary.sql("ALTER SYSTEM SET wal_retrieve_retry_interval = '200ms'")
                primary.sql("ALTER SYSTEM SET wal_keep_size = '1GB'")
                primary.sql("SELECT pg_reload_conf()")
                self._hosts.append(standby := PostgresHost(folder.parent, self._pgvector))
                standby.copy(primary)
                exits.enter_context(standby.server)
            for host in self._hosts if self._pgbouncer else ():
                pooler = running_pgbouncer(
                    host.folder / "pgbouncer.log",
                    host.server.port,
                    login.username,
                    login.password,
                    max_client_conn=500,
                    server_login_retry=1,
                )
                host.pooler = exits.enter_context(pooler)
            # The standby comes first, so that from the start every connection has to pass it by.
            hosts = ",".join(f"{LOOPBACK}:{(host.pooler or host.server).port}" for host in reversed(self._hosts))
            url = f"postgresql://{login.username}:{login.password}@{hosts}/postgres?target_session_attrs=read-write"
            migrate(url)
            yield url

    def crash(self, seconds):
        self._hosts[0].crash()
        time.sleep(seconds)
        self._hosts[0].server.start()

    def fail_over(self, seconds):
        """The primary's host dies, and the standby is promoted after `seconds`. The old host becomes its standby."""
        old, new = self._hosts
        state = "async" if self._lag_s else "sync"
        [(written,)] = old.sql("SELECT pg_current_wal_lsn()")
        caught_up = f"SELECT pid FROM pg_stat_replication WHERE sync_state = '{state}' AND flush_lsn >= '{written}'"
        [(sender,)] = wait_until(lambda: old.sql(caught_up), "the standby to catch up")
        if self._lag_s:
            os.kill(sender, signal.SIGSTOP)
            time.sleep(self._lag_s)
        if old.pooler:
            old.pooler.kill()
        old.crash()
        time.sleep(seconds)
        new.sql("SELECT pg_promote()")
        if new.pooler:  # It would go on telling new clients that its server is a standby.
            new.pooler.start()
        old.copy(new)
        old.server.start()
        if old.pooler:
            old.pooler.start()
        self._hosts.reverse()


class RedisServers:
    def __init__(self, folder, *, sentinel):
        self._servers, self._sentinel = Sentinels(folder) if sentinel else private_redis(folder / "only"), sentinel

    @contextmanager
    def running(self):
        with self._servers:
            yield self._servers.url

    def primary(self):
        return self._servers.settle() if self._sentinel else self._servers.child

    def crash(self, seconds):
        primary = self.primary()
        primary.kill()
        time.sleep(seconds)
        (primary if self._sentinel else self._servers).start()

    def fail_over(self, seconds):
        """The primary dies, and comes back as a replica once the sentinels have promoted the other."""
        self.primary()
        self._servers.fail_over(kill=True)
        time.sleep(seconds)
        self._servers.replica.start()
