import json
import time

import pytest

from tenure.app import auditing
from tenure.app.mcp.book import Entry
from tenure.app.users import accounts, passwords, tokens
from tenure.app.users.accounts import Quota
from tenure.core.errors import ForbiddenError, InputError, NotFoundError
from tenure.mcp.config import ServerConfig
from tests.users.acting import user

pytestmark = pytest.mark.anyio
PASSWORD = "café horse battery"


@pytest.fixture
def later(monkeypatch):
    def move(seconds):
        now = time.time() + seconds
        monkeypatch.setattr(time, "time", lambda: now)

    return move


async def test_an_accounts_life_is_in_the_audit_trail(database_url, server):
    accounts.add(server, " Ann ", "Member", ["ciso, dba"], Quota(usd=5))
    issued = tokens.issue(server, "laptop", user="ann")
    assert tokens.authenticate(server, issued.secret).account.approves == ("ciso", "dba")
    assert tokens.listed(server, "ann")[0].used
    accounts.change(server, "ann", role="viewer", disabled=True)
    assert tokens.authenticate(server, issued.secret) is None
    accounts.change(server, "ann", disabled=False)
    assert tokens.authenticate(server, issued.secret).account.role == "viewer"
    tokens.revoke(server.acting_for("ann"), issued.token.id)
    assert tokens.authenticate(server, issued.secret) is None
    accounts.remove(server, "ann")
    assert [each.name for each in accounts.listed(server)] == ["owner"]
    with pytest.raises(InputError, match="was removed"):
        accounts.add(server, "ann")

    records = list(auditing.export(server, ["owner"], auditing.Sieve()))
    told = [each for each in records if each["message"].startswith("User ann")]
    assert [(each["status_code"], each["actor"]["user"]["name"]) for each in told] == [
        ("added", "owner"),
        ("token issued", "owner"),
        ("disabled", "owner"),
        ("enabled", "owner"),
        ("token revoked", "ann"),
        ("removed", "owner"),
    ]
    assert told[0]["status_detail"] == "role: member, approves: ciso dba, quota usd: 5"
    assert issued.secret not in json.dumps(records)


async def test_a_removed_admins_sign_ins_to_mcp_servers_go_with_their_secrets(server, workspace):
    entry = Entry("tracker", ServerConfig(command="true"), ".mcp.json", workspace)
    vaults = [user(server, name, "admin").mcp.vault(entry) for name in ("a_n", "ann", "a_n2")]
    for vault in vaults:
        vault.put("token", "quartzfinch")
    accounts.remove(server, "a_n")
    assert [list(vault.read()) for vault in vaults] == [[], ["token"], ["token"]]


async def test_bad_accounts_are_refused(server):
    for name in ("", "..", "a/b", "a b", "-a", "a+b", "é", "a\0", "a" * 65, "owner", "OWNER", "everyone"):
        with pytest.raises(InputError):
            accounts.add(server, name)
    bad = [{"role": "ciso"}, {"approves": ["admin"]}, {"approves": ['a"b']}, {"quota": Quota(usd=float("nan"))}]
    for wrong in [*bad, {"quota": Quota(runs=-1)}, {"quota": Quota(per="week")}]:
        with pytest.raises(InputError):
            accounts.add(server, "ann", **wrong)
    assert len(accounts.listed(server)) == 1


async def test_only_admins_manage_users_and_nobody_unseats_the_owner(server, ann, bob):
    for refused in (
        lambda: accounts.add(ann, "eve"),
        lambda: accounts.listed(ann),
        lambda: accounts.change(ann, "ann", role="admin"),
        lambda: accounts.remove(ann, "bob"),
    ):
        with pytest.raises(ForbiddenError):
            refused()
    bobs = tokens.issue(bob).token
    for hidden in (
        lambda: accounts.get(ann, "bob"),
        lambda: tokens.issue(ann, user="bob"),
        lambda: tokens.listed(ann, "bob"),
        lambda: tokens.link_code(ann, "owner"),
        lambda: tokens.revoke(ann, bobs.id),
        lambda: passwords.set_password(ann, PASSWORD, user="bob"),
    ):
        with pytest.raises(NotFoundError):
            hidden()
    dee = user(server, "dee", "admin")
    for refused in (
        lambda: accounts.change(dee, "owner", role="viewer"),
        lambda: accounts.change(dee, "dee", disabled=True),
        lambda: accounts.remove(server, "owner"),
        lambda: tokens.issue(dee, user="owner"),
    ):
        with pytest.raises(ForbiddenError):
            refused()
    accounts.change(server, "dee", role="member")
    with pytest.raises(ForbiddenError):
        accounts.add(dee, "eve")


async def test_a_code_works_once_and_secrets_expire(server, ann, later):
    code, stale = tokens.link_code(server, "ann"), tokens.link_code(server)
    brief = tokens.issue(ann, expires_in=60).secret
    assert tokens.authenticate(server, code) is None
    assert tokens.redeem(server, brief) is None
    session = tokens.redeem(server, code).secret
    assert tokens.redeem(server, code) is None
    assert not any(session.encode() in each.read_bytes() for each in server.home.glob("tenure.db*"))
    later(3600)
    assert tokens.redeem(server, stale) is None
    assert tokens.authenticate(server, brief) is None
    assert tokens.authenticate(server, session).account.name == "ann"


async def test_a_password_signs_in_and_a_new_one_signs_others_out(server, ann):
    for weak in ("short", "a" * 20, "x" * 2000):
        with pytest.raises(InputError):
            passwords.set_password(ann, weak)
    passwords.set_password(ann, PASSWORD)
    assert server.directory.rows.password("ann").startswith("$argon2id$")
    here, there = (passwords.sign_in(server, "Ann", each) for each in (PASSWORD, PASSWORD.replace("é", "e\u0301")))
    with pytest.raises(InputError, match="current password"):
        passwords.set_password(ann, "another good one", current="")
    passwords.set_password(ann, "another good one", current=PASSWORD, keep=here.token.id)
    assert tokens.authenticate(server, here.secret)
    assert not tokens.authenticate(server, there.secret)
    accounts.change(server, "ann", disabled=True)
    assert passwords.sign_in(server, "ann", "another good one") is None


async def test_guessing_is_throttled_alike_for_known_and_unknown_names(database_url, server, ann, later, monkeypatch):
    monkeypatch.setitem(passwords._ARGON2, "memory_cost", 8)
    passwords.set_password(ann, PASSWORD)
    later(0)
    for name in ("ann", "nobody\0"):
        assert [passwords.sign_in(server, name, "wrong") for _ in range(5)] == [None] * 5
        with pytest.raises(passwords.ThrottledError, match="in 5 s"):
            passwords.sign_in(server, name, PASSWORD)
    later(6)
    assert passwords.sign_in(server, "ann", PASSWORD)
    monkeypatch.setitem(passwords.FREE_TRIES, "source", 2)
    assert [passwords.sign_in(server, name, "wrong", "somewhere") for name in "ab"] == [None] * 2
    with pytest.raises(passwords.ThrottledError):
        passwords.sign_in(server, "ann", PASSWORD, "somewhere")
    assert passwords.sign_in(server, "ann", PASSWORD, "elsewhere")
