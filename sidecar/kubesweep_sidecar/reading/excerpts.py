"""The lines worth showing when a trial goes wrong: its last ones, and the one that nearly reported the objective."""

import re

from kubesweep_sidecar.protocol import Reading

MAX_TAIL = 1000
MAX_NEAR_MISS = 200

# An error's name is at the start of its line, and PyTorch's advice after it would fill the whole tail.
_MAX_LINE = 300
_OUT_OF_MEMORY = re.compile(r"(?:Error|Exception)\b.{0,80}out of memory|MemoryError|ResourceExhaustedError")
_KEPT = 16 * 1024
_DRAWN_OVER = re.compile(r"(?<![^\r\n])[^\r\n]*+\r")
_NUMBER = re.compile(r"(?<![\w.])(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?")


def _loosely(name: str) -> str:
    """Matches, in lower-case text, "val_loss" as well as "val loss" and "validation-loss"."""
    return r"[a-z]{0,8}[^a-z0-9\r\n]{0,3}".join(map(re.escape, _words(name)))


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower()) or [name]


class Excerpts:
    def __init__(self, reading: Reading) -> None:
        self._holdout = re.compile(_loosely(reading.holdout), re.IGNORECASE) if reading.holdout else None
        self._has_patterns = bool(reading.patterns)
        # From the closest likeness to the faintest.
        likenesses = (_loosely(reading.objective), re.escape(max(reversed(_words(reading.objective)), key=len)))
        self._likenesses = [re.compile(rf"{likeness}[^\r\n0-9]{{0,40}}+[0-9]") for likeness in likenesses]
        self._likenesses.append(re.compile(likenesses[0]))
        # Any decimal at all, unless it might be the holdout's.
        if not reading.holdout:
            self._likenesses.append(re.compile(r"\.[0-9](?<=[0-9]\.[0-9])"))
        self._near_miss = ""
        self._recent = ""
        self.changes = 0

    def keep(self, block: str) -> None:
        self._recent = block if len(block) >= _KEPT else self._recent[-_KEPT:] + block

    def search(self, block: str) -> None:
        """Look for a closer likeness to the objective than any so far."""
        lowered = block.lower() if self._likenesses else ""
        for rank, likeness in enumerate(self._likenesses):
            if match := likeness.search(lowered):
                number = lowered.count("\n", 0, match.start()) + lowered.count("\r", 0, match.start())
                self._near_miss = re.split(r"[\r\n]", block, maxsplit=number + 1)[number]
                del self._likenesses[rank:]
                self.changes += 1

    def near_miss(self, holdout: float | None) -> str | None:
        return self._hide(self._near_miss, holdout).strip()[:MAX_NEAR_MISS] or None

    def tail(self, holdout: float | None) -> str:
        lines = _DRAWN_OVER.sub("", self._recent).rstrip().split("\n")
        shown = "\n".join(self._hide(line, holdout)[:_MAX_LINE] for line in lines[-MAX_TAIL // 10 :])[-MAX_TAIL:]
        # torchrun and Lightning print pages of their own after the trainer's last words.
        cause = next((line for line in reversed(lines) if _OUT_OF_MEMORY.search(line)), None)
        if cause is None or _OUT_OF_MEMORY.search(shown):
            return shown
        head = self._hide(cause, holdout)[:_MAX_LINE] + "\n...\n"
        return head + shown[len(head) - MAX_TAIL :]

    def _hide(self, line: str, holdout: float | None) -> str:
        """Masks every number that may be the holdout's."""
        if self._holdout is None:
            return line
        named = self._holdout.search(line)
        value = None if holdout is None else abs(holdout)

        def mask(found: re.Match[str]) -> str:
            # A pattern can read it from a line that does not name it.
            suspect = self._has_patterns and "." in found[0]
            return "***" if named or suspect or float(found[0]) == value else found[0]

        return _NUMBER.sub(mask, line)
