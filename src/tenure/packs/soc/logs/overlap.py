"""Logs that cover the same time may tell of the same events, as the journal and auth.log do."""

from tenure.packs.soc.logs.record import Record

MOST_EVENTS = 200_000


class Overlap:
    def __init__(self) -> None:
        self._told_in: dict[int, str] = {}
        self._copies = 0
        self._full = False

    def is_copy(self, record: Record) -> bool:
        """Has another file told of this?"""
        # One log may fold a process's repeats into a line, stamped later, where the other gives them one by one.
        when = int(record.time) // 3600 if record.pid and not record.request else int(record.time)
        key = hash((record.host, record.pid, when, record.message.rstrip() or record.line))
        if (file := self._told_in.get(key)) is None:
            if len(self._told_in) < MOST_EVENTS:
                self._told_in[key] = record.file
            else:
                self._full = True
        elif file != record.file:
            self._copies += 1
            return True
        return False

    def warnings(self) -> list[str]:
        if not self._copies:
            return []
        rest = f" Only the first {MOST_EVENTS:,} events were compared, so counts may be too high." * self._full
        return [f"The logs overlap. Lines that repeat another file's were counted once: {self._copies:,}.{rest}"]
