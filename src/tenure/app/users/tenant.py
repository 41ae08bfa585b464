"""The system of a user other than the owner. It borrows whatever is costly from the owner's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from tenure.app.budgets import Meter
from tenure.app.config import Notifications
from tenure.app.models import Models
from tenure.app.rulebook import Rulebook
from tenure.app.secrets import Secrets
from tenure.app.system import System
from tenure.app.users import guarding, quotas
from tenure.app.users.confinement import READ_ONLY, check_model, why_barred
from tenure.app.workspaces import Workspaces
from tenure.core.errors import ForbiddenError
from tenure.core.paths import expanded
from tenure.core.plugins import Host, Plugin
from tenure.core.runs import Principal
from tenure.core.sandbox import Boundary, Sandbox, under
from tenure.sandbox import confined
from tenure.sandbox.boundary import boundary_for, real
from tenure.sandbox.config import SandboxConfig
from tenure.store.database import Database
from tenure.store.users import Account

if TYPE_CHECKING:
    from tenure.store.presence import Presence


class Tenant(System):
    """Its `home` is a folder of its own, so that whatever Tenure keeps in files is kept apart unasked."""

    def __init__(self, server: System, account: Account) -> None:
        self.server, self.role = server, account.role
        self.principal = Principal(account.name, account.approves)
        self.announce, self.directory = server.announce, server.directory
        # Where the owner's notifications go is no place for another's.
        shared = {} if self.confined else server.config.notifications.webhooks
        self.config = server.config.model_copy(update={"notifications": Notifications.model_construct(webhooks=shared)})
        self._flags, self._own_tools, self._config_file = server._flags, server._own_tools, server._config_file
        self.machine, self.bell, self.locks = server.machine, server.bell, server.locks.of(account.name)
        self.home = real(server.home / "users" / account.name)
        if not account.removed:
            self.home.mkdir(0o700, parents=True, exist_ok=True)
        self.environ = server.environ
        if self.confined:
            self.environ = confined.environment(server.environ, (*confined.system_places(), *self._readable))
        self.rulebook = Rulebook(self.home / "policy.yaml", server.rulebook)
        self.workspaces = Workspaces(self.home / "workspaces.json", self.announce, own_files=not self.confined)
        self.secrets = Secrets(lambda: self.vault, (), self.announce, server.secrets)
        self._wire_own()

    @cached_property
    def database(self) -> Database:
        return self.server.database.read_only(READ_ONLY) if self.role == "viewer" else self.server.database

    @cached_property
    def presence(self) -> "Presence":
        return self.server.presence

    @cached_property
    def models(self) -> Models:
        return self.server.models.limited(partial(check_model, self)) if self.confined else self.server.models

    def _new_meter(self) -> Meter:
        usual = super()._new_meter()
        return replace(usual, of_account=lambda: quotas.budgets(self), why_barred=lambda: why_barred(self))

    @cached_property
    def sandbox(self) -> Sandbox:
        if self.confined:
            return confined.Confining(self.server.sandbox, self.config.members.network != "never")
        return super().sandbox

    def _new_plugins(self) -> dict[str, Plugin]:
        own = super()._new_plugins() | {"account": guarding.plugin(self)}
        if telemetry := self.server.plugins.get("telemetry"):  # one pipeline serves all
            own["telemetry"] = replace(telemetry, close=None)
        return own

    def is_given(self, key: str) -> bool:
        return self.server.is_given(key)

    def host(self, options: Mapping[str, object]) -> Host:
        own = super().host(options)
        return replace(own, user=self.principal.user, confined=self.confined, server=self.server.host(options))

    def draw(self, place: Path, session: str, places: SandboxConfig, originals: Sequence[Path] = ()) -> Boundary:
        if self.confined and not all(map(self._is_own, (place, *originals))):
            raise ForbiddenError(f"{self.principal.user} can work only in their own workspace, {self.workspace}.")
        server, session = self.server, f"{self.principal.user}\0{session}"
        drawn = boundary_for(place, session, server.home, server.environ, places, originals)
        return confined.confine(drawn, self._readable) if self.confined else drawn

    def _is_own(self, place: Path) -> bool:
        """Not a folder inside the workspace: a command could put a link in its stead, which would then be mounted."""
        return place == self.workspace or (place == real(place) and under(place, self.home / "work"))

    @cached_property
    def _readable(self) -> list[Path]:
        return [real(self.server.home / expanded(each)) for each in self.config.members.readable]
