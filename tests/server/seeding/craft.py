from tenure.app.learning import craft, entering
from tenure.app.learning.studbook import Book, Plan
from tenure.learning.candidates import Candidate
from tenure.learning.evolution.population import Sample, Variant
from tests.trials.making import hire, prose, shelve


async def seed(system, mark):
    hire(system, "crafter", "supervised")
    version = shelve(system, prose(mark, "knack"), "crafter", state="proven")
    entered = entering.enter(system, Candidate("crafter", {"knack": prose(f"{mark} again", "knack")}, "lesson", mark))
    craft.amend(system, entered, state="proposed", screened=True)
    book = Book(system, "crafter", "knack")
    book.keep(Plan(id="seeded", base=version.digest, model="", sample=Sample((), ())))
    book.keep(Variant(number=0, aim="incumbent", state="screened", why=mark))
    return {"agent": "crafter", "skill": "knack", "candidate": entered.id}
