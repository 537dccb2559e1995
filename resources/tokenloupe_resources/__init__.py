"""Files that ship with tokenloupe: icons, samples and the built-in example."""

from pathlib import Path

ROOT = Path(__file__).parent
