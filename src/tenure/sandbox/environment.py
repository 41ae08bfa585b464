"""The variables that a command gets: a short list of the user's, and ours."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from tenure.core.sandbox import Command
from tenure.sandbox import confined

CACHE = ".cache"  # in the scratch folder

_ANYWHERE = re.compile(r"LANG|LANGUAGE|LC_[A-Z]+|TZ|GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL)")
_THIS_MACHINE = re.compile(
    r"""PATH|HOME|USER|LOGNAME|SHELL|XDG_(CONFIG|DATA)_(HOME|DIRS)
    |VIRTUAL_ENV|PYTHON(PATH|HOME|USERBASE|DONTWRITEBYTECODE)|PYENV_(ROOT|VERSION)|(CONDA|MAMBA_ROOT)_PREFIX
    |CONDA_DEFAULT_ENV|CARGO_HOME|RUSTUP_(HOME|TOOLCHAIN)|RUSTFLAGS|GO(PATH|ROOT|FLAGS|MODCACHE|TOOLCHAIN)
    |NODE_(PATH|ENV|EXTRA_CA_CERTS)|NVM_(DIR|BIN)|(VOLTA|PNPM|JAVA|MAVEN|GRADLE_USER|ANDROID|GEM|CUDA|HF)_HOME
    |GEM_PATH|RBENV_(ROOT|VERSION)|(ASDF|MISE)_DATA_DIR|DOTNET_ROOT|PERL5LIB|PLAYWRIGHT_BROWSERS_PATH
    |CC|CXX|(C|CXX|CPP|LD)FLAGS|CPATH|(LD_)?LIBRARY_PATH|PKG_CONFIG_PATH|CMAKE_PREFIX_PATH|SDKROOT|DEVELOPER_DIR
    |LOCALE_ARCHIVE|(NIX_)?SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE""",
    re.VERBOSE,
)
_WITH_NETWORK = re.compile(
    r"(HTTPS?|ALL|NO)_PROXY|PIP_(INDEX_URL|TRUSTED_HOST|CERT)|UV_(DEFAULT_INDEX|INDEX_URL)|NPM_CONFIG_REGISTRY|GOPROXY",
    re.IGNORECASE,
)
_LOGIN_IN_URL = re.compile(r"[^/@\s]@")
_UNATTENDED = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "EDITOR": "false",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "DEBIAN_FRONTEND": "noninteractive",
    "PIP_NO_INPUT": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PYTHONUNBUFFERED": "1",
    "npm_config_update_notifier": "false",
}
# The home folder is read-only, so what programs keep there goes to the scratch folder.
_CACHES = {
    "XDG_CACHE_HOME": "",
    "XDG_STATE_HOME": "state",
    "npm_config_cache": "npm",
    "YARN_CACHE_FOLDER": "yarn",
    "CCACHE_DIR": "ccache",
    "MPLCONFIGDIR": "matplotlib",
    "IPYTHONDIR": "ipython",
}
# Installed things that live in the user's cache, and would be lost from view when it moves.
_INSTALLED = {
    "PLAYWRIGHT_BROWSERS_PATH": "ms-playwright",
    "POETRY_VIRTUALENVS_PATH": "pypoetry/virtualenvs",
    "HF_HUB_CACHE": "huggingface/hub",
}


def portable_environment(command: Command, environ: Mapping[str, str], passed: Sequence[str]) -> dict[str, str]:
    """For a container or another host, where this machine's paths mean nothing."""
    scratch = command.boundary.scratch
    if command.boundary.shown is not None:
        environ, passed = confined.environment(environ, ()), ()
    return {
        "LANG": "C.UTF-8",
        **{name: value for name, value in environ.items() if _ANYWHERE.fullmatch(name)},
        **_UNATTENDED,
        **{name: f"{scratch}/{CACHE}/{folder}".rstrip("/") for name, folder in _CACHES.items()},
        "TMPDIR": str(scratch),
        "JAVA_TOOL_OPTIONS": f'"-Djava.io.tmpdir={scratch}"',  # Java pays no heed to TMPDIR
        # Or running a guarded test would count as changing its folder.
        **({"PYTHONDONTWRITEBYTECODE": "1"} if command.boundary.guarded else {}),
        **{name: environ[name] for name in passed if name in environ},
        **command.env,
    }


def local_environment(command: Command, environ: Mapping[str, str], passed: Sequence[str]) -> dict[str, str]:
    if (shown := command.boundary.shown) is not None:
        own = confined.environment(environ, shown) | {"HOME": str(command.boundary.scratch), "USER": "user"}
        return own | _for_the_network(command, environ) | portable_environment(command, environ, passed)
    found = _for_the_network(command, environ)
    cache = Path(environ.get("XDG_CACHE_HOME") or f"{environ.get('HOME', '')}/.cache")
    for name, folder in _INSTALLED.items():
        if os.access(cache / folder, os.X_OK):
            found[name] = str(cache / folder)
    found |= {name: value for name, value in environ.items() if _THIS_MACHINE.fullmatch(name)}
    # A relative entry would let the workspace supply `ls`.
    path = [each for each in found.get("PATH", "").split(os.pathsep) if each.startswith("/")]
    found["PATH"] = os.pathsep.join(path) or "/usr/local/bin:/usr/bin:/bin"
    return found | portable_environment(command, environ, passed)


def _for_the_network(command: Command, environ: Mapping[str, str]) -> dict[str, str]:
    given = environ.items() if command.network else ()
    return {name: value for name, value in given if _WITH_NETWORK.fullmatch(name) and not _LOGIN_IN_URL.search(value)}
