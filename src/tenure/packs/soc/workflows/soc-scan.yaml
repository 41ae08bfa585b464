name: soc-scan
description: Scan what the watched logs have gained. `tenure soc init` sets it up.
tasks:
  - id: scan
    custom: soc_scan
    retry: {attempts: 3, backoff: 5s}
