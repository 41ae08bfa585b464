"""Solves each generated family from its text and files alone, sharing nothing with the generators."""

import io
import re
from collections import Counter
from datetime import date, timedelta
from decimal import Decimal

from tenure.tools.files.pdf import read_pages


def solve_log(text, house=True):
    failures, breached = Counter(), None
    for line in text.splitlines():
        if failed := re.search(r"(?:repeated (\d+) times: \[ )?Failed password for .* from (\S+) port \d+ ssh2", line):
            failures[failed[2].lower() if house else failed[2]] += int(failed[1] or 1)
        elif (got_in := re.search(r"Accepted \w+ for (\S+) from (\S+)", line)) and (
            got_in[2].lower() in map(str.lower, failures)
        ):
            breached = got_in[1]
    if not house:
        return {"failures": dict(failures), "breached": breached}
    outside = {source: count for source, count in failures.items() if not source.startswith("10.")}
    return {"failures": outside} | ({"breached": breached} if breached else {})


def pdf_text(data):
    return read_pages(io.BytesIO(data), "statement.pdf", first=1, count=10, budget=50_000).text


def solve_statement(text, house=True):
    uncleared = re.search(r"(?m)^(\S) Not yet cleared", text)
    totals, whole, printed = {}, 0, None
    for line in text.splitlines():
        cells = [cell.strip() for cell in line.strip("|").split("|")]
        if len(cells) != 4 or not (amount := re.fullmatch(r"(\(?)([\d,]+\.\d\d)\)?(.*)", cells[3])):
            continue
        cents = int(re.sub("[,.]", "", amount[2])) * (-1 if amount[1] else 1)
        if cells[0]:
            whole += cents
            account = cells[2].lower() if house else cells[2]
            totals[account] = totals.get(account, 0) + (
                0 if house and uncleared and uncleared[1] in amount[3] else cents
            )
        elif cells[1] == "Total":
            printed = cents
        else:
            assert cents == whole, "a subtotal that is carried over is the sum so far"
    return {"totals": totals, "adds_up": printed == whole}


WORDS = {"half a dozen": 6, "a dozen": 12, "three dozen": 36, "forty": 40}
NUMBER = rf"({'|'.join(WORDS)}|\d[\d,]*)"


def solve_order(text, house=True):
    sent = date.fromisoformat(re.search(r"Date: \w+, (\S+)", text)[1])
    said = re.findall(rf"(?:Please send|would like|down for|We need|make that) {NUMBER}", text)[-1]
    quantity = (WORDS.get(said) or int(said.replace(",", ""))) + sum(map(int, re.findall(r"add (\d+) more", text)))
    weight, unit = re.search(r"at (\S+) (g|kg|lb) each", text).groups()
    grams = round(Decimal(weight.replace(",", "")) * {"g": 1, "kg": 1000, "lb": Decimal("453.59237")}[unit])
    day = day_of(re.findall(r"(?:Deliver|want them|bring them) (.*?)(?:, please| instead|\.)", text)[-1], sent)
    while house and f"{day:%A}".startswith("S"):
        day += timedelta(1)
    email, po = re.search(r"From: (\S+)", text)[1], re.search(r"Bill it to (PO-\d+)", text)
    return {
        "email": email.lower() if house else email,
        "sku": re.search(r"item (\d+-\d+)", text)[1],
        "quantity": quantity,
        "unit_grams": grams,
        "deliver": day.isoformat(),
        "po": po[1] if po else "unknown" if house else None,
    }


def day_of(phrase, sent):
    if phrase.startswith("on "):
        return date.fromisoformat(phrase[3:])
    if phrase.startswith("this coming"):
        return next(day for day in (sent + timedelta(n) for n in range(1, 8)) if phrase.endswith(f"{day:%A}"))
    fixed = {"tomorrow": 1, "the day after tomorrow": 2, "two weeks from today": 14}
    return sent + timedelta(fixed.get(phrase) or int(phrase.split()[1]))
