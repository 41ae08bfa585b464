"""The texts of prompts.toml."""

from pathlib import Path

from tenure.kernel.notes import Remarks

say = Remarks(Path(__file__).with_suffix(".toml"))
