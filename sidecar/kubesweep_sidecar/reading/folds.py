"""Cross-validation folds, which are repeats of one training and not its steps."""

Values = dict[str, float]

_MAX_FOLDS = 1000


class Folds:
    def __init__(self) -> None:
        self.current: str | None = None
        # By metric, then by fold: its latest value.
        self._latest: dict[str, dict[str, float]] = {}
        self.several = False

    def average(self, values: Values) -> Values:
        """The mean over the folds so far, of which the current one has just reported `values`."""
        means = {}
        for name, value in values.items():
            by_fold = self._latest.setdefault(name, {})
            if self.current is not None and (len(by_fold) < _MAX_FOLDS or self.current in by_fold):
                by_fold[self.current] = value
            self.several = self.several or len(by_fold) > 1
            # Rounded, so that the mean of 0.1 and 0.2 is 0.15.
            means[name] = float(f"{sum(by_fold.values()) / len(by_fold):.15g}") if len(by_fold) > 1 else value
        return means

    def count(self, name: str) -> int:
        return len(self._latest.get(name, ()))

    def has_reported(self, name: str) -> bool:
        return self.current in self._latest.get(name, ())

    def forget(self, name: str) -> None:
        self._latest.pop(name, None)
