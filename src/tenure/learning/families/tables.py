"""A statement of expenses: a table that crosses the pages of a PDF, and may not add up.

House conventions: names are in lower case; rows that have not cleared are left out of an account's total; and an
account that comes to nothing is still listed, as 0.
"""

from dataclasses import dataclass, replace
from random import Random

from tenure.learning.families.pdf import Page, write_pdf
from tenure.learning.families.task import Task

CHARTER = "Totals and checks statements of expenses that come as PDF tables."
_TASK = (
    "Read statement.pdf. Total its rows by account, in cents, and say whether they add up to the printed total. "
    'Answer with JSON only: {"totals": {"ACCOUNT": CENTS}, "adds_up": true or false}'
)
_ITEMS = {
    "travel": ("Rail fares", "Hotel, 3 nights", "Total Fuel card", "Flights"),
    "office": ("Paper, 20 boxes", "Desks", "Internal transfer", "Cleaning"),
    "software": ("Licences, 12 seats", "Hosting", "Support plan"),
    "freight": ("Pallets forwarded", "Customs duty", "Courier"),
    "legal": ("Retainer", "Filing fee", "Contract review"),
}
_HEADER = ("Date", "Item", "Account", "Amount")
_UNCLEARED, _CONVERTED = "Not yet cleared.", "Converted from euros."


@dataclass(frozen=True)
class _Row:
    item: str
    account: str
    cents: int
    note: str = ""


def task(chance: Random, small: bool) -> Task:
    rows = _rows(chance, small)
    totals = dict.fromkeys(sorted(row.account.lower() for row in rows), 0)
    for row in rows:
        totals[row.account.lower()] += 0 if row.note == _UNCLEARED else row.cents
    slip = chance.choice((-1, 1)) * chance.choice((9, 90, 270, 1800, 10000)) if chance.random() < 0.3 else 0
    pages = _pages(chance, rows, 2 if small else 3, slip)
    return Task(_TASK, {"totals": totals, "adds_up": not slip}, {"statement.pdf": write_pdf(pages)})


def _rows(chance: Random, small: bool) -> list[_Row]:
    spare, *accounts = chance.sample(list(_ITEMS), 3 if small else 4)
    rows = [_row(chance, chance.choice(accounts)) for _ in range(3 if small else chance.randint(14, 20))]
    for share, note in ((0.3, _UNCLEARED), (0.5, _CONVERTED)):
        if chance.random() < share:
            rows.append(replace(rows.pop(0), note=note))
    if chance.random() < 0.3:
        rows[0] = replace(rows[0], account=rows[0].account.upper())
    if chance.random() < 0.25:
        rows += [paid := _row(chance, spare), replace(paid, item="Reversal", cents=-paid.cents)]
    chance.shuffle(rows)
    return rows


def _row(chance: Random, account: str) -> _Row:
    if chance.random() < 0.15:
        return _Row("Refund", account, -chance.randint(500, 150_000))
    return _Row(chance.choice(_ITEMS[account]), account, chance.randint(500, chance.choice((40_000, 900_000))))


def _pages(chance: Random, rows: list[_Row], count: int, slip: int) -> list[Page]:
    marks = dict(zip((_UNCLEARED, _CONVERTED), chance.sample(("*", "\N{SUPERSCRIPT ONE}"), 2), strict=True))
    month, title = chance.randint(1, 12), f"Statement of expenses no. {chance.randint(1000, 9999)}, in US dollars"
    days = iter(sorted(chance.randint(1, 28) for _ in rows))
    pages, running = [], 0
    for number in range(1, count + 1):
        own = rows[len(rows) * (number - 1) // count : len(rows) * number // count]
        cells = [_HEADER, *[("", "Brought forward", "", _amount(running))] * (number > 1)]
        for row in own:
            amount = _amount(row.cents) + marks.get(row.note, "")
            cells.append((f"2025-{month:02}-{next(days):02}", row.item, row.account, amount))
            running += row.cents
        last = number == count
        cells.append(("", "Total" if last else "Carried forward", "", _amount(running + slip * last)))
        notes = [f"{mark} {note}" for note, mark in marks.items() if any(row.note == note for row in own)]
        pages.append(Page(title, cells, [*notes, f"Page {number} of {count}"]))
    return pages


def _amount(cents: int) -> str:
    plain = f"{abs(cents) // 100:,}.{abs(cents) % 100:02}"
    return f"({plain})" if cents < 0 else plain
