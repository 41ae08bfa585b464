"""Paths that mean something."""

import re

OWN_FOLDER = ".tenure"
STREAMS_IN = re.compile(r"/dev/(?:null|zero|u?random|stdin|fd/\d+)")
STREAMS_OUT = re.compile(r"/dev/(?:null|stdout|stderr|fd/[12])")
OWN_DEVICES = re.compile(r"/dev/(?:tty|stdin|fd(?:/\d+)?)")
DEVICES = re.compile(
    r"/dev/(?:[shv]d|xvd|nvme|mmcblk|r?disk|md|dm-|mapper/|block/|root|k?mem|port)|/proc/(?:sysrq-trigger|kcore)"
)
HOMES = re.compile(r"/(?:root|home/[^/]+|Users/[^/]+)/")
SYSTEM_FOLDERS = re.compile(
    r"/(?:s?bin|boot|dev|etc|home|lib(?:32|64)?|opt|proc|root|run|srv|sys|usr|var|nix|snap"
    r"|usr/(?:s?bin|lib(?:64)?|local|share)|var/lib|(?:home|Users)/[^/]+"
    r"|Applications|Library|System|Users|Volumes|private(?:/etc|/var)?)"
)
GIT_FILES = re.compile(r"/\.git(?:/(hooks|config)\b|/(?!info/exclude)|\Z)", re.IGNORECASE)

# From a home folder.
CREDENTIALS = re.compile(
    r"(?:\.(?:ssh|aws|azure|gnupg|kube|netrc|pgpass|my\.cnf|npmrc|pypirc|git-credentials|password-store|vault-token"
    r"|tenure|mozilla|docker/config\.json|cargo/credentials(?:\.toml)?|local/share/keyrings"
    r"|config/(?:gcloud|gh|google-chrome|chromium))|Library/Keychains)(?:/|\Z)"
)
SYSTEM_CREDENTIALS = re.compile(
    r"(?:/private)?/etc/(?:g?shadow-?|master\.passwd|ssh/ssh_host_\w+_key|ssl/private(?:/.*)?)"
    r"|/proc/[^/]+/(?:environ|mem)|(?:/var)?/run/secrets(?:/.*)?"
)

# The danger in changing a place, with the places in a home folder and those elsewhere. Compiled at the first write.
SENSITIVE = [
    (name, in_home, rf"(?:/private)?/(?:{elsewhere})")
    for name, in_home, elsewhere in [
        (
            "persistence",
            r"\.(?:bashrc|bash_(?:profile|login|logout)|profile|z(?:shrc|shenv|profile|login)|ssh/(?:authorized_keys|rc)"
            r"|config/(?:autostart|systemd|fish))|Library/LaunchAgents",
            r"etc/(?:cron|profile|bash\.bashrc|rc\.local|init\.d|systemd|ld\.so\.preload|udev)|var/spool/cron"
            r"|(?:usr/)?lib/systemd|Library/Launch",
        ),
        ("changing git's hooks or configuration", r"\.gitconfig|\.config/git/", r"etc/gitconfig"),
        ("wiping history or logs", r"\.\w*_?history\Z", r"var/log(?:/|\Z)"),
        ("changing accounts", r"(?!)", r"etc/(?:passwd|g?shadow|group|sudoers|pam\.d)"),
        ("changing system files", r"(?!)", r"(?:etc|boot|s?bin|lib(?:64)?|usr/(?:s?bin|lib)|sys|proc/sys|System)/"),
    ]
]
