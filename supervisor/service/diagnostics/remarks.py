"""What a check of `doctor` says."""

from typing import Literal

Level = Literal["ok", "warning", "fault"]
Remark = tuple[Level, str]
