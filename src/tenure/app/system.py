"""Wires one home together. Each part is built when it is first used."""

import asyncio
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from tenure import extras
from tenure.agents.position import Budget
from tenure.agents.rights import may_use
from tenure.app import hooking, mcp, memory, task_calls, wiring, yamlfile
from tenure.app.agents.staff import Staff
from tenure.app.budgets import Meter
from tenure.app.config import PORT, Config, cache_folder, home_folder, load_config
from tenure.app.live import Live
from tenure.app.models import Models
from tenure.app.plugins import gather_tools
from tenure.app.routing import Router
from tenure.app.rulebook import Rulebook
from tenure.app.secrets import Secrets, WithStoredKeys
from tenure.app.users.directory import OWNER, Directory
from tenure.app.workspaces import Standing, Workspaces
from tenure.core.context import Context
from tenure.core.effects import Decision, Effects
from tenure.core.errors import InputError
from tenure.core.plugins import Host, Plugin
from tenure.core.runs import ASSISTANT, Mode, Principal, RunSettings, Tier, lowest
from tenure.core.sandbox import Boundary, Sandbox
from tenure.core.text import valid_unicode
from tenure.core.tools import Tool
from tenure.kernel.toolbox import Toolbox
from tenure.memory.keeper import Keeper
from tenure.policy.decide import Policy
from tenure.sandbox.boundary import boundary_for
from tenure.sandbox.choose import open_sandbox
from tenure.sandbox.config import SandboxConfig, SshConfig
from tenure.sandbox.guarded import guarding
from tenure.store import occupancy
from tenure.store.chain import Chain
from tenure.store.database import Database
from tenure.store.journal import Journal
from tenure.store.keys import load_key
from tenure.store.locks import Locks
from tenure.store.mail import Mail
from tenure.store.rests import Rests
from tenure.store.spending import Spending
from tenure.store.trail import StoredTrail
from tenure.store.users import Account, Role
from tenure.store.vault import Vault

if TYPE_CHECKING:
    from tenure.app.mcp.servers import Servers
    from tenure.memory.retrieval.encoders import Encoders
    from tenure.store.presence import Presence

__all__ = ["DATABASE", "JOURNAL_KEY", "OWNER", "SECRETS_KEY", "System"]

DATABASE, JOURNAL_KEY, SECRETS_KEY = "tenure.db", "journal.key", "secrets.key"


class System:
    def __init__(
        self,
        *,
        announce: Callable[[str], None],
        home: Path | str | None = None,
        flags: Mapping[str, object] | None = None,
        tools: Iterable[Tool] = (),
    ) -> None:
        """`announce` tells the user about set-up: the model chosen, an install, a download."""
        self.announce = announce
        self.environ = dict(os.environ)
        self.home = home_folder(self.environ, home)
        try:
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot use {self.home} as Tenure's home: {error.strerror}. Set TENURE_HOME.") from error
        self._flags = flags or {}
        self._own_tools = list(tools)
        self._config_file = yamlfile.load(self.home / "config.yaml")
        self.config = load_config(self._config_file, self.environ, self._flags)
        self.server: System = self  # the owner's, whose home has the config and the keys
        self.principal = Principal(OWNER, tuple(self.config.roles))
        self.role: Role = "admin"  # the one that this was wired for
        self.directory = Directory(lambda: self.database, self.config.roles)
        self.rulebook = Rulebook(self.home / "policy.yaml")
        self.workspaces = Workspaces(self.home / "workspaces.json", announce)
        self.locks = Locks(self.home / "locks", lambda: self.presence, bool(self.config.database_url))
        self.machine = self.config.machine or os.uname().nodename
        self.bell = asyncio.Event()  # tells the worker in this process, if there is one, to look for jobs
        self.secrets = Secrets(lambda: self.vault, (self.environ, self.config.model_dump()), announce)
        self._others: dict[str, System] = {}
        self.tenants: list[System] = []  # all that `acting_for` has made, also for roles that users no longer have
        self._wiring = threading.Lock()
        self._wire_own()

    def _wire_own(self) -> None:
        """What every user's system has of its own. See also `app.users.tenant`."""
        self._opened = AsyncExitStack()
        self._last = self._opened.enter_context(ExitStack())  # plugins may use the database as they close
        self.hooks = hooking.Hooking(self)
        self.live = Live(lambda: self.mail)
        self._opened.push_async_callback(self.live.aclose)
        self.overlays: dict[str, Any] = {}  # of the trials under way; see app.learning.shelves
        self._tenants = AsyncExitStack()  # closed first, since they borrow from this one

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        async with self._opened, self._tenants:
            await self.hooks.finish()

    def acting_for(self, owner: str) -> "System":
        """The same process and database, with another user's stores, folders and rights.

        Ask again for each request or job: a user whose role has changed gets a new one.
        """
        server = self.server
        if owner == OWNER:
            return server
        from tenure.app.users.tenant import Tenant

        account = self.directory.get(owner)
        with server._wiring:
            if (other := server._others.get(owner)) is None or other.role != account.role:
                other = server._others[owner] = Tenant(server, account)
                server.tenants.append(other)
                server._tenants.push_async_callback(other.aclose)
        return other

    @property
    def account(self) -> Account:
        """As it was at most a second ago."""
        return self.directory.get(self.principal.user)

    @property
    def confined(self) -> bool:
        """Whether this user is kept from the machine's files, variables and network."""
        return self.role != "admin"

    @cached_property
    def workspace(self) -> Path:
        """Where this user works unless they name a folder. A confined one works nowhere else."""
        (place := self.server.home / "workspaces" / self.principal.user).mkdir(0o700, parents=True, exist_ok=True)
        return place.resolve()

    @property
    def installer(self) -> Callable[[str], None] | None:
        """For `extras.require`."""
        return self.announce if self.config.auto_install else None

    @property
    def address(self) -> str:
        """Where the server is, or else where it would be."""
        config, noted = self.config.server, self.server.home / "server.url"
        if config.public_url or noted.exists():
            return config.public_url or noted.read_text().strip()
        return f"http://{f'[{config.host}]' if ':' in config.host else config.host}:{config.port or PORT}"

    @cached_property
    def own_config(self) -> Config:
        """Without a command's flags, which are one user's wishes and open nothing to members."""
        return load_config(self._config_file, self.environ, {}) if any(self._flags.values()) else self.config

    def flag(self, name: str) -> object:
        return self._flags.get(name)

    def is_given(self, key: str) -> bool:
        """By a flag or the environment."""
        return bool(self._flags.get(key) or self.environ.get(f"TENURE_{key.upper()}"))

    @property
    def mode_is_given(self) -> bool:
        return self.is_given("mode")

    def config_at(self, workspace: Path) -> Config:
        """With the workspace's own, if that is trusted."""
        if not ((files := self.workspaces.in_force(workspace)) and files.config):
            return self.config
        from tenure.app.own_config import laid_over

        return laid_over(self, files)

    @cached_property
    def database(self) -> Database:
        if self.config.database_url:
            extras.require("postgres", self.installer)
        with ExitStack() as held:
            held.enter_context(occupancy.sharing(self.home))
            database = Database(self.config.database_url or self.home / DATABASE)
            self._last.enter_context(held.pop_all())
        self._last.callback(database.close)
        return database

    @cached_property
    def presence(self) -> "Presence":
        from tenure.store.presence import Presence

        presence = Presence(self.database, self.locks.folder, OWNER, self.machine, self.config.takeover_seconds)
        self._last.callback(presence.close)
        return presence

    @cached_property
    def journal(self) -> Journal:
        return Journal(self.database, Chain(load_key(self.server.home / JOURNAL_KEY)), self.principal.user)

    @cached_property
    def trail(self) -> StoredTrail:
        return StoredTrail(self.database, self.principal.user)

    @cached_property
    def mail(self) -> Mail:
        return Mail(self.database, self.principal.user)

    @cached_property
    def vault(self) -> Vault:
        return Vault(self.database, self.server.home / SECRETS_KEY, self.principal.user)

    @cached_property
    def memory(self) -> Keeper:
        keeper = memory.keeper(self)
        self._last.callback(memory.close, keeper, self.announce)
        return keeper

    @cached_property
    def encoders(self) -> "Encoders":
        """The models for memory search, which all users share."""
        from tenure.memory.retrieval.encoders import Encoders

        return Encoders(self.config.memory, cache_folder(self.environ))

    @cached_property
    def staff(self) -> Staff:
        return Staff(self)

    @cached_property
    def models(self) -> Models:
        config = self.config
        if not config.api_key and (self.home / SECRETS_KEY).exists():
            config = config.model_copy(update={"api_key": self.secrets.get("TENURE_API_KEY")})
        models = Models(config, WithStoredKeys(self.environ, self.secrets), self.announce)
        self._opened.push_async_callback(models.aclose)
        return models

    @cached_property
    def router(self) -> Router:
        return Router(self.models, Rests(self.database, self.principal.user), self.redact)

    @cached_property
    def meter(self) -> Meter:
        return self._new_meter()

    def _new_meter(self) -> Meter:
        def of_position(agent: str) -> Sequence[Budget]:
            return () if agent == ASSISTANT else self.staff.get(agent).position.budgets

        spending = Spending(self.database, self.principal.user)
        return Meter(spending, self.config.budgets, self.server.locks, of_position)

    @cached_property
    def sandbox(self) -> Sandbox:
        if self.config.sandbox.kind == "ssh":
            extras.require("ssh", self.installer)

        def target_of(name: str) -> SshConfig:
            from tenure.app import hosts

            return hosts.target_of(self, name)

        sandbox = open_sandbox(self.config.sandbox, self.environ, target_of)
        self._opened.push_async_callback(sandbox.aclose)
        return sandbox

    @cached_property
    def policy(self) -> Policy:
        self.rulebook.rules()  # so that a broken file is refused before a run starts
        return Policy(self.rulebook.rules, self.sandbox, self.config.approvals_expire, self._tier_of)

    def _tier_of(self, context: Context) -> Tier | None:
        """No higher than what the run began with, nor than what any agent above it has now."""
        agents = {context.settings.agent, *context.principal.chain} - {ASSISTANT}
        return lowest(context.settings.tier, *(self.staff.get(name).standing.tier for name in agents))

    @cached_property
    def plugins(self) -> dict[str, Plugin]:
        return self._new_plugins()

    def _new_plugins(self) -> dict[str, Plugin]:
        plugins = wiring.plugins(self, self._config_file)
        for plugin in plugins.values():
            if plugin.close:
                self._opened.push_async_callback(plugin.close)
        return plugins

    @cached_property
    def mcp(self) -> "Servers":
        from tenure.app.mcp.servers import Servers

        servers = Servers(self)
        self._opened.push_async_callback(servers.aclose)
        return servers

    @cached_property
    def toolbox(self) -> Toolbox:
        return gather_tools(self.plugins, self._own_tools, self.config.disable)

    def toolbox_at(self, workspace: Path) -> Toolbox:
        """With that workspace's MCP servers, for judging a call outside any run."""
        return Toolbox(self.toolbox.given, mcp.supply_for(self, RunSettings(str(workspace), "")))

    def toolbox_for(self, settings: RunSettings) -> Toolbox:
        if hooking.is_command(settings):
            from tenure.app.services.hooks.acting import tool_of

            return Toolbox([tool_of(self, settings)])
        tools = {tool.name: tool for tool in self.toolbox.given if may_use(settings, tool.name)}
        if task_calls.is_task_call(settings):
            from tenure.app.services.workflows.tools import own

            tools |= {tool.name: tool for tool in own(self, settings.only_tools or ())}
        return Toolbox(tools.values(), mcp.supply_for(self, settings))

    def policy_for(self, settings: RunSettings) -> Callable[[Context, str, Effects], Decision]:
        if hooking.is_command(settings):
            from tenure.app.services.hooks.acting import policy_of

            return policy_of(self, settings)
        return self.policy.decide

    def host(self, options: Mapping[str, object]) -> Host:
        return wiring.host(self, options)

    def host_of(self, plugin: str) -> Host:
        from tenure.app import packs

        left_out = plugin in packs.installed() and plugin not in packs.added(self.server.home)
        host = self.host(self.config.plugins.get(plugin) or {})
        return replace(host, active=not (left_out or plugin in self.config.disable))

    def redact(self, text: str) -> str:
        return self.secrets.redact(text)

    def mode_at(self, workspace: Path) -> Mode:
        return self._mode(self.workspaces.standing(workspace), self.config_at(workspace))

    def _mode(self, standing: Standing | None, config: Config) -> Mode:
        """The one chosen for a workspace comes after flags and the environment, before the files."""
        return (standing.mode if standing and not self.mode_is_given else None) or config.mode or "default"

    def settings(self, workspace: Path, model: str) -> RunSettings:
        """For a new run."""
        standing, config = self.workspaces.standing(workspace), self.config_at(workspace)
        limit = config.budgets.run
        return RunSettings(
            workspace=str(workspace),
            model=model,
            mode=self._mode(standing, config),
            max_steps=config.max_steps,
            base_url=self.models.address_to_store(model),
            trusted=bool(standing and standing.trusted),
            small_model=config.small_model,
            summariser_model=config.summariser_model,
            fallback=tuple(config.fallback),
            route_easy_turns=config.route_easy_turns,
            budget_usd=limit.usd if limit else None,
            budget_tokens=limit.tokens if limit else None,
        )

    def boundary(self, settings: RunSettings, session: str) -> Boundary:
        desk = settings.desk
        originals = (Path(settings.workspace), Path(desk.origin)) if desk else ()
        places = self.config.sandbox
        if settings.hidden:
            places = places.model_copy(update={"hidden": (*places.hidden, *settings.hidden)})
        drawn = self.draw(Path(settings.place), session, places, originals)
        return replace(drawn, host=settings.host, writable=() if desk and desk.kind == "copy" else drawn.writable)

    def draw(self, place: Path, session: str, places: SandboxConfig, originals: Sequence[Path] = ()) -> Boundary:
        return boundary_for(place, session, self.home, self.environ, places, originals)

    def context(self, settings: RunSettings, run: str, session: str) -> Context:
        workspace = Path(settings.workspace)
        if not workspace.is_dir():
            raise InputError(f"The workspace {workspace} is not a folder. Create it, or start in another.")
        models = filter(None, (settings.model, settings.small_model, settings.summariser_model, *settings.fallback))
        self.secrets.refresh(spared=(settings.workspace, *models, *self.toolbox.tools))
        if valid_unicode(settings.workspace) != settings.workspace:
            raise InputError(f"The path of the workspace {workspace} is not valid UTF-8. Rename the folder.")
        boundary = self.boundary(settings, session)
        boundary = guarding(boundary, settings.guarded) if settings.guarded else boundary
        principal = replace(self.principal, chain=tuple(each.agent for each in settings.ancestors))
        return Context(run=run, session=session, principal=principal, settings=settings, boundary=boundary)
