name: soc-sweep
description: Compare the installed packages with OSV advisories. `tenure soc init` sets it up.
tasks:
  - id: sweep
    custom: soc_sweep
    retry: {attempts: 3, backoff: 5s}
