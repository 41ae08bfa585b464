"""DBOS, which keeps a record of each turn that a worker begins, and gives a dead worker's turns to a live one.

A turn is a workflow of one step that holds nothing but its id. No old code is ever replayed, so VERSION never changes.
"""

import logging
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial

from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer, SetWorkflowID
from dbos._utils import GlobalParams

from tenure.core.errors import InputError, TenureError
from tenure.store.database import IDLE_SECONDS, Database

VERSION = "tenure-1"
PRUNED_AT_ONCE = 500
LONGEST_TURN = timedelta(days=30)


class Engine:
    """A process has one at most. Every method blocks, and none may be called on an event loop."""

    def __init__(self, database: Database, executor: str, attend: Callable[[str], None]) -> None:
        """`attend` is called with a turn's id, in a thread of its own."""
        if GlobalParams.dbos_cloud:
            raise InputError("DBOS__CLOUD is set, which would make the worker report to DBOS Cloud. Unset it.")
        logger = logging.getLogger("dbos")
        logger.handlers[:] = [logging.NullHandler()]  # or it adds its own, which would not redact
        config: DBOSConfig = {
            "name": "tenure",
            "system_database_url": database.engine_address(),
            "application_version": VERSION,
            "executor_id": executor,
            "serializer": DBOSPortableJSONSerializer(),
            "enable_otlp": False,
            "use_listen_notify": False,
            "notification_listener_polling_interval_sec": 0.1,  # closing waits for it
            "log_level": logging.getLevelName(logging.getLogger().getEffectiveLevel()),
            "max_executor_threads": 4096,  # they are made as needed: one for each turn
            "sys_db_pool_size": 4,
            "sys_db_idle_transaction_timeout_sec": IDLE_SECONDS,
            "db_engine_kwargs": {"pool_pre_ping": database.shared},
        }
        DBOS(config=config)
        logger.propagate = True

        @DBOS.step(name="attend")
        def step(turn: str) -> None:
            attend(turn)

        @DBOS.workflow(name="turn", max_recovery_attempts=None)
        def workflow(turn: str) -> None:
            step(turn)

        self._workflow = workflow
        try:
            DBOS.launch()
        except Exception as error:
            self.close()
            raise TenureError(f"The engine could not start in {database.name}: {error}") from error

    def begin(self, turn: str) -> None:
        with SetWorkflowID(turn):
            DBOS.start_workflow(self._workflow, turn)

    def recover(self, executor: str) -> None:
        DBOS.recover_workflows([executor])

    def prune(self) -> None:
        """Also the turns whose end went unrecorded as their worker closed."""
        listing = partial(DBOS.list_workflows, limit=PRUNED_AT_ONCE, load_input=False, load_output=False)
        long_ago = (datetime.now(UTC) - LONGEST_TURN).isoformat()
        while over := listing(status=["SUCCESS", "ERROR"]) or listing(end_time=long_ago):
            DBOS.delete_workflows([each.workflow_id for each in over])

    def close(self) -> None:
        DBOS.destroy(destroy_registry=True)
