"""What is said to people in a chat, and to the model about one."""

from pathlib import Path

from tenure.kernel.notes import Remarks

say = Remarks(Path(__file__).with_suffix(".toml"))
