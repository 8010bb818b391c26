"""What the commands return."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Report:
    """What a command prints. It is true if it passed, and `report[key]` reads its JSON."""

    passed: bool
    text: str
    json: dict[str, Any] = field(repr=False)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self.text

    def __getitem__(self, key: str) -> Any:
        return self.json[key]
