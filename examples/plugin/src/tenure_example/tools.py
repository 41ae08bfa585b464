"""A tool for agents, a task for workflows, and a check for answers."""

import re

from tenure import CheckResult, Host, Plugin, Submission, tool


def plugin(host: Host) -> Plugin:
    pace = int(host.options.get("words_a_minute", 200))

    @tool(effect="none", rare=True)
    def reading_time(text: str) -> dict[str, float]:
        """Count the words of a text, and the minutes that it takes to read."""
        words = len(text.split())
        return {"words": words, "minutes": round(words / pace, 1)}

    return Plugin(tools=[reading_time])


@tool(effect="none", idempotent=True)
def slug(title: str) -> str:
    """Turn a title into a file's name."""
    return "-".join(re.findall(r"\w+", title.lower()))


def no_shouting(work: Submission) -> CheckResult:
    loud = re.findall(r"\b[A-Z]{6,}\b", work.answer)
    return CheckResult(not loud, f"Write these in lower case: {', '.join(loud)}")
