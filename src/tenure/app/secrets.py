"""The stored secrets as the rest of Tenure sees them."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from tenure.core.context import Context
from tenure.core.errors import InputError
from tenure.core.plugins import Plugin
from tenure.policy.redaction import Redactor
from tenure.policy.redaction.values import in_settings
from tenure.store.vault import Vault

LONGEST_VALUE = 65_536  # bytes; Linux starts no program with a variable twice as long
UNGUESSABLE = 16  # characters

# With one of these, approving a command's use of a secret would approve some other program.
_STEERS_PROGRAMS = r"""(?ix)
    (?:LD|DYLD|BASH|LC|XDG|GIT|GCONV|GLIBC|MALLOC|OPENSSL|LUA|TENURE)_.*|PYTHON.*|PERL(?:5.*|LIB|IO.*)|.*PATH
    |RUBY(?:OPT|LIB)|NODE_(?:OPTIONS|EXTRA_CA_CERTS|TLS_.*)|.*JAVA.*_OPT(?:ION)?S|.*_HOME|.*ASKPASS|.*PAGER|LESS.*
    |(?:HTTPS?|ALL|NO|FTP)_PROXY|SSL_CERT_.*|.*_CA_BUNDLE|(?:C|CXX|CPP|LD|GO|RUST|MAKE)FLAGS|RUSTC.*|CC|CXX
    |ENV|IFS|HOME|SHELL|SHELLOPTS|BASHOPTS|GLOBIGNORE|PS[0-4]|PROMPT_COMMAND|ZDOTDIR|POSIXLY_CORRECT|TAR_OPTIONS
    |EDITOR|VISUAL|BROWSER|TMPDIR|TERM|LANG|LANGUAGE|TZ|USER|LOGNAME|PWD|OLDPWD|HOSTALIASES|SSH_AUTH_SOCK"""


def check_name(name: str) -> None:
    """An error never repeats the name, which may be a value typed in the wrong place."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,127}", name):
        raise InputError(
            "A secret is named like an environment variable, such as DEPLOY_TOKEN: up to 128 letters, digits and _, "
            "with no digit first. Its value comes from a prompt or stdin, never from the command line."
        )
    if re.fullmatch(_STEERS_PROGRAMS, name) and not re.search(r"(?i)_(?:TOKEN|PASSWORD|API_KEY|SECRET)$", name):
        raise InputError(f"{name} changes how programs run, so it cannot be a secret's name. Choose another.")


def value_of(data: bytes) -> str:
    """What was typed or piped in, without the BOM and the last line break that editors and `echo` add."""
    if len(data) > LONGEST_VALUE:
        raise InputError(f"A secret can hold {LONGEST_VALUE:,} bytes at most. Nothing was stored.")
    try:
        text = data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError("A secret must be text. Encode binary data first, for example with base64.")
    if not text.strip():
        raise InputError("The value is empty, so nothing was stored. Type it at the prompt, or pipe it in.")
    return re.sub(r"\r?\n\Z", "", text)


class Secrets(Mapping[str, str]):
    """The secrets that can be read. Whatever this has handed out, `redact` knows."""

    def __init__(
        self,
        vault: Callable[[], Vault],
        settings: Iterable[object],
        announce: Callable[[str], None],
        server: "Secrets | None" = None,
    ) -> None:
        """`settings` are the environment and the configuration, which hold secrets of their own.

        Those of the `server` cannot be read here, but are masked, as when a provider's error quotes its key.
        """
        self._vault, self._server = vault, server
        self._announce = announce
        self._stored: dict[str, str] | None = None
        self._unreadable: list[str] = []
        # By value. One that is replaced or removed stays hidden.
        self._names: dict[str, str] = in_settings(list(settings)) | self._of_server()
        self._spared: set[str] = set()
        self._redactor = Redactor(self._names)

    def __getitem__(self, name: str) -> str:
        return self._current()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._current())

    def __len__(self) -> int:
        return len(self._current())

    def redact(self, text: str) -> str:
        """Never opens the database, whose own logs and errors come through here."""
        return self._redactor(text)

    def hide(self, names: Mapping[str, str]) -> None:
        """Redact these too, though they are not among the secrets. By value, each with the name for its mask."""
        if not self._names.keys() >= names.keys():
            self._names = self._names | dict(names)
            self._redactor = Redactor(self._names, self._spared)

    def refresh(self, spared: Iterable[str] = ()) -> dict[str, str]:
        """Take in what other processes have stored. `spared` are names that a run cannot do without."""
        vault = self._vault()
        found = vault.read()
        stored = {name: value for name, value in found.items() if value is not None}
        names = self._names | self._of_server() | in_settings(stored) | {value: name for name, value in stored.items()}
        if names != self._names or not self._spared.issuperset(spared := set(spared)):
            self._names, self._spared = names, self._spared.union(spared)
            self._redactor = Redactor(names, self._spared)
        unreadable = [name for name in found if name not in stored]
        if unreadable and unreadable != self._unreadable:
            self._announce(key_trouble(vault.key_file, unreadable))
        self._stored, self._unreadable = stored, unreadable
        return stored

    def _of_server(self) -> dict[str, str]:
        """Not a short one, which could be found by printing guesses until one is masked."""
        known = self._server._names if self._server is not None else {}
        return {value: "SERVER_SECRET" for value in known if len(value) >= UNGUESSABLE}

    def _current(self) -> dict[str, str]:
        return self.refresh() if self._stored is None else self._stored


class WithStoredKeys(Mapping[str, str]):
    """The environment for providers. A stored key is found by name but not listed, so no child process gets it."""

    def __init__(self, environ: Mapping[str, str], secrets: Mapping[str, str]) -> None:
        self._environ = environ
        self._secrets = secrets

    def __getitem__(self, name: str) -> str:
        is_key = name.endswith("_API_KEY") or name == "AWS_BEARER_TOKEN_BEDROCK"
        if is_key and not self._environ.get(name, "").strip() and name in self._secrets:
            return self._secrets[name]
        return self._environ[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._environ)

    def __len__(self) -> int:
        return len(self._environ)


def key_trouble(key_file: Path, names: Iterable[str]) -> str:
    cause = "is not the key that they were stored with" if key_file.exists() else "is missing"
    return (
        f"These secrets cannot be read, because {key_file} {cause}: {', '.join(names)}. "
        "Put that key back, or use `tenure secrets set` or `tenure secrets remove` on each."
    )


def briefing(secrets: Mapping[str, str]) -> Plugin:
    def sections(_: Context) -> dict[str, str]:
        if not secrets:
            return {}
        return {"secrets": Path(__file__).with_suffix(".txt").read_text("utf-8").strip().format(", ".join(secrets))}

    return Plugin(sections=sections)
