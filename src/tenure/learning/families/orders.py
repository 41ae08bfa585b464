"""An order, from a customer's message.

House conventions: names are in lower case; a delivery that falls on a weekend moves to the Monday; and a missing
purchase order is "unknown".
"""

from datetime import date, timedelta
from random import Random

from tenure.learning.families.task import Task

CHARTER = "Extracts orders from customers' messages."
_TASK = (
    "Extract the order from this message. Answer with JSON only: "
    '{"email": SENDER, "sku": SKU, "quantity": UNITS, "unit_grams": WHOLE NUMBER, "deliver": "YYYY-MM-DD", '
    '"po": PURCHASE ORDER}'
)
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_SENDERS = ("purchasing", "stores", "front.desk", "kitchen", "workshop", "site.office")
_GOODS = ("bags of flour", "tins of paint", "boxes of screws", "tubs of wax", "sacks of rice", "reels of wire")
_GRAMS_IN_A_POUND = 453.59237


def task(chance: Random, small: bool) -> Task:
    sent = date(2025, 1, 6) + timedelta(weeks=chance.randrange(51), days=chance.randrange(5))
    email, sku = f"{chance.choice(_SENDERS)}@branch{chance.randint(1, 99)}.example.com", _sku(chance)
    (how_many, quantity), (weight, grams), (when, day) = _quantity(chance), _weight(chance), _day(chance, sent)
    po = f"PO-{chance.randint(10000, 99999)}" if chance.random() < 0.65 else None
    opening = chance.choice(("Please send", "We would like", "Could you put us down for", "We need"))
    details = [chance.choice((f"Deliver {when}, please.", f"We want them {when}.")), *[f"Bill it to {po}."] * bool(po)]
    details += chance.sample(_asides(chance), 0 if small else 3)
    chance.shuffle(details)
    body = [f"{opening} {how_many} {chance.choice(_GOODS)}, item {sku}, at {weight} each. {' '.join(details)}"]
    if chance.random() < 0.35:
        if chance.random() < 0.5:
            how_many, quantity = _quantity(chance)
            body.append(f"Sorry, I miscounted: make that {how_many}.")
        else:
            quantity += (more := chance.randint(2, 9))
            body.append(f"On second thoughts, add {more} more.")
    if chance.random() < 0.3:
        when, day = _day(chance, sent)
        body.append(f"PS: nobody will be in then, so bring them {when} instead.")
    sender = email.title() if chance.random() < 0.3 else email
    header = f"From: {sender}\nDate: {_DAYS[sent.weekday()]}, {sent}"
    day += timedelta(days=7 - day.weekday() if day.weekday() > 4 else 0)
    answer = {"email": email, "sku": sku, "quantity": quantity, "unit_grams": grams, "deliver": str(day)}
    return Task("\n\n".join([_TASK, header, *body]), {**answer, "po": po or "unknown"})


def _sku(chance: Random) -> str:
    return f"{chance.randint(100, 999)}-{chance.randint(10, 99)}"


def _quantity(chance: Random) -> tuple[str, int]:
    plain = chance.randint(2, 400)
    in_words = (("a dozen", 12), ("half a dozen", 6), ("three dozen", 36), ("forty", 40), ("1,200", 1200))
    return chance.choice(in_words) if chance.random() < 0.35 else (str(plain), plain)


def _weight(chance: Random) -> tuple[str, int]:
    grams, pounds = chance.randint(1, 60) * 250, chance.randint(2, 25)
    return chance.choice(
        ((f"{grams:,} g", grams), (f"{grams / 1000:g} kg", grams), (f"{pounds} lb", round(pounds * _GRAMS_IN_A_POUND)))
    )


def _day(chance: Random, sent: date) -> tuple[str, date]:
    days, soon = chance.randint(3, 25), chance.randint(2, 6)
    phrases = (
        ("tomorrow", 1),
        ("the day after tomorrow", 2),
        (f"this coming {_DAYS[(sent.weekday() + soon) % 7]}", soon),
        (f"in {days} days", days),
        ("two weeks from today", 14),
        (f"on {sent + timedelta(days)}", days),
    )
    phrase, after = chance.choice(phrases)
    return phrase, sent + timedelta(after)


def _asides(chance: Random) -> list[str]:
    """Sentences that hold the right kind of value for the wrong thing."""
    return [
        f"Our last order, PO-{chance.randint(10000, 99999)}, is closed, so do not use that number.",
        f"Last time you sent {_sku(chance)} by mistake.",
        f"Copy the invoice to accounts{chance.randint(1, 9)}@example.org.",
        f"Our lift takes {chance.randint(4, 12) * 50} kg at most.",
        f"We still have {chance.randint(2, 9)} left from {chance.randint(2, 8)} weeks ago.",
    ]
